"""Pages of the tuning package."""

from fastapi import APIRouter

from app.tuning.pages import model, sensitivity, try_it

router = APIRouter()
router.include_router(model.router, prefix="/admin")
router.include_router(sensitivity.router, prefix="/admin")
router.include_router(try_it.router)
