"""Helpers for tests of the review pages."""

import html
import re

from playwright.sync_api import expect
from sqlalchemy import select

from app.core.db import begin_transaction
from app.explanations.models import ExplanationJob
from app.review.cases.queries import get_claim_holder_id
from app.review.models import Case, Decision
from app.screenings.queries import get_current_screening


def get_page_text(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


def list_shown_case_ids(response):
    return [int(case_id) for case_id in re.findall(r'<li id="case-(\d+)"', response.text)]


def get_field_value(response, name):
    return html.unescape(re.search(f'name="{name}" value="([^"]*)"', response.text)[1])


def post_decision(client, case_id, action, query="", **form):
    return client.post(f"/cases/{case_id}/decide/{action}{query}", data={"round": 1} | form)


def list_stored_decisions():
    with begin_transaction() as db:
        return [(row.case_id, row.action, row.label) for row in db.scalars(select(Decision).order_by(Decision.id))]


def list_decision_notes():
    with begin_transaction() as db:
        return list(db.scalars(select(Decision.note).order_by(Decision.id)))


def get_claimant(case_id):
    with begin_transaction() as db:
        return get_claim_holder_id(db.get(Case, case_id))


def store_highlights(db, case_id, text, weights):
    """Store a highlight for each phrase in `weights`, and delete the pending explanation job."""
    screening = get_current_screening(db, case_id)
    screening.highlights = [
        {"start": text.index(phrase), "end": text.index(phrase) + len(phrase), "weight": weight}
        for phrase, weight in weights.items()
    ]
    db.query(ExplanationJob).filter_by(screening_id=screening.id).delete()
    db.commit()


def wait_for_case_page(page, case_id):
    """Wait until `page` shows `case_id` and has no disabled or busy element."""
    page.wait_for_url(lambda url: url.split("?")[0].endswith(f"/cases/{case_id}"))
    expect(page.locator("[aria-disabled=true], form.htmx-request")).to_have_count(0)


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)
