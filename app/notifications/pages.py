"""The admin pages for alerts and outgoing webhooks."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field

from app.core.db import begin_transaction
from app.core.errors import AppError
from app.core.fields import CleanText
from app.core.pagination import MAX_ID
from app.core.urls import build_public_url
from app.notifications import contacts, queries, service
from app.notifications.contacts import get_contact, list_contacts, send_notification
from app.notifications.enums import WebhookTopic
from app.notifications.queries import DELIVERY_PAGE_SIZE, count_undelivered, get_webhook, list_deliveries
from app.notifications.schemas import AlertSettings
from app.notifications.service import get_webhook_host, replay_deliveries, update_webhook
from app.notifications.tasks import send_test_webhook
from app.policy.service import load_policy, save_policy
from app.web.auth import Admin
from app.web.dependencies import BeforeId, DbSession, RowId
from app.web.templating import build_redirect, format_count, render_template

router = APIRouter(prefix="/admin")

TOPIC_TITLES = {
    WebhookTopic.URGENT: "A new urgent post",
    WebhookTopic.DECISION: "A decision",
    WebhookTopic.UNDO: "An undo",
}


class ContactForm(BaseModel):
    name: CleanText = Field("", min_length=1, max_length=100)
    url: CleanText = Field("", max_length=2000)
    second: bool = False


class WebhookForm(BaseModel):
    url: CleanText = Field("", max_length=2000)
    topics: list[WebhookTopic] = []
    with_text: bool = False


def _render_alerts_page(request: Request, db: DbSession, form: ContactForm, error: str | None = None) -> Response:
    return render_template(
        request,
        "notifications/alerts.html",
        AppError.status if error else 200,
        contacts=list_contacts(db),
        settings=load_policy(db, AlertSettings),
        public_url=build_public_url(""),
        form=form,
        error=error,
    )


@router.get("/alerts")
def show_alerts(request: Request, _: Admin, db: DbSession) -> Response:
    return _render_alerts_page(request, db, ContactForm())


@router.post("/alerts")
def save_alert_timing(actor: Admin, db: DbSession, settings: Annotated[AlertSettings, Form()]) -> Response:
    save_policy(db, actor.name, settings)
    return build_redirect("/admin/alerts", "Timing saved.")


@router.post("/alerts/contacts")
def add_contact(request: Request, actor: Admin, db: DbSession, form: Annotated[ContactForm, Form()]) -> Response:
    try:
        contacts.add_contact(db, actor.name, form.name or "Contact", form.url, form.second)
    except AppError as error:
        return _render_alerts_page(request, db, form, str(error))
    return build_redirect("/admin/alerts", "Contact added. Send a test to be sure that it arrives.")


@router.post("/alerts/contacts/{contact_id}/test")
def send_test_alert(_: Admin, contact_id: RowId) -> Response:
    with begin_transaction() as db:
        contact = get_contact(db, contact_id)
    if not send_notification(contact, "Test alert", "Alerts about urgent cases will arrive like this."):
        raise AppError(f"The test to {contact.name} was not accepted. Check its address; the server's log says more.")
    return build_redirect("/admin/alerts", "Test sent.")


@router.post("/alerts/contacts/{contact_id}/remove")
def remove_contact(actor: Admin, db: DbSession, contact_id: RowId) -> Response:
    contacts.remove_contact(db, actor.name, contact_id)
    return build_redirect("/admin/alerts", "Contact removed.")


def _render_webhooks_page(request: Request, db: DbSession, form: WebhookForm, error: str | None = None) -> Response:
    rows = [
        (webhook, get_webhook_host(webhook), count_undelivered(db, webhook.id)) for webhook in queries.list_webhooks(db)
    ]
    status = AppError.status if error else 200
    return render_template(
        request, "notifications/webhooks.html", status, rows=rows, topics=TOPIC_TITLES, form=form, error=error
    )


@router.get("/webhooks")
def show_webhooks(request: Request, _: Admin, db: DbSession) -> Response:
    return _render_webhooks_page(request, db, WebhookForm(topics=list(WebhookTopic)))


@router.post("/webhooks")
def add_webhook(request: Request, actor: Admin, db: DbSession, form: Annotated[WebhookForm, Form()]) -> Response:
    try:
        webhook = service.add_webhook(db, actor.name, form.url, form.topics, form.with_text)
    except AppError as error:
        return _render_webhooks_page(request, db, form, str(error))
    return build_redirect(f"/admin/webhooks/{webhook.id}", "Webhook added. Give the signing secret to its receiver.")


@router.get("/webhooks/{webhook_id}")
def show_webhook(request: Request, _: Admin, db: DbSession, webhook_id: RowId, before: BeforeId = None) -> Response:
    webhook = get_webhook(db, webhook_id)
    deliveries = list_deliveries(db, webhook_id, before)
    return render_template(
        request,
        "notifications/webhook.html",
        webhook=webhook,
        host=get_webhook_host(webhook),
        topics=TOPIC_TITLES,
        undelivered_count=sum(count_undelivered(db, webhook_id).values()),
        deliveries=deliveries,
        next_before_id=deliveries[-1].id if len(deliveries) == DELIVERY_PAGE_SIZE else None,
    )


@router.post("/webhooks/{webhook_id}")
def save_webhook(actor: Admin, db: DbSession, webhook_id: RowId, form: Annotated[WebhookForm, Form()]) -> Response:
    update_webhook(db, actor.name, webhook_id, form.topics, form.with_text)
    return build_redirect(f"/admin/webhooks/{webhook_id}", "Webhook saved.")


@router.post("/webhooks/{webhook_id}/test")
def send_test_event(_: Admin, webhook_id: RowId) -> Response:
    result = send_test_webhook(webhook_id)
    if not result.is_delivered:
        raise AppError(f"The test did not arrive. {result.message}")
    return build_redirect(f"/admin/webhooks/{webhook_id}", f"Test delivered: {result.message}.")


@router.post("/webhooks/{webhook_id}/replay")
def replay_webhook(
    actor: Admin, db: DbSession, webhook_id: RowId, delivery: Annotated[int | None, Form(ge=1, le=MAX_ID)] = None
) -> Response:
    count = replay_deliveries(db, actor.name, webhook_id, delivery)
    return build_redirect(
        f"/admin/webhooks/{webhook_id}", f"{format_count(count, 'delivery', 'deliveries')} will be sent again."
    )


@router.post("/webhooks/{webhook_id}/remove")
def remove_webhook(actor: Admin, db: DbSession, webhook_id: RowId) -> Response:
    service.remove_webhook(db, actor.name, webhook_id)
    return build_redirect("/admin/webhooks", "Webhook removed.")
