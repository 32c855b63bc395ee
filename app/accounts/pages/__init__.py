from fastapi import APIRouter

from app.accounts.pages import account, sign_in, sso, tokens, users

router = APIRouter()
for module in (sign_in, sso, account, users, tokens):
    router.include_router(module.router)
