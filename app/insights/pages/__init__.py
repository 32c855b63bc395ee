from fastapi import APIRouter

from app.insights.pages import admin, dashboard, timeline

router = APIRouter()
for module in (dashboard, timeline, admin):
    router.include_router(module.router)
