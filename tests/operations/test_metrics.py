from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from app.review.models import Case
from testkit.posts import make_post
from tests.support.cases import make_case


def get_metrics(client, token):
    return client.get("/metrics", headers={"Authorization": f"Bearer {token}"})


def test_metrics_require_configured_token(anonymous_client, override_settings):
    assert get_metrics(anonymous_client, "").status_code == 401
    override_settings(metrics_token="secret")
    assert get_metrics(anonymous_client, "guess").status_code == 401


def test_metrics_report_lanes_flags_tiers_and_backlog(db, anonymous_client, override_settings, advance_clock):
    override_settings(metrics_token="secret")
    db.execute(update(Case).filter_by(id=make_case(db)).values(is_imminent=True))
    make_case(db, flag="threat")
    make_case(db, lane="review", flag="anxiety")
    make_post(db)
    advance_clock(hours=1)
    make_case(db, lane="review", flag="suicide")
    db.commit()
    advance_clock(hours=1)
    get_metrics(anonymous_client, "guess")
    values = {
        " ".join([sample.name.removeprefix("screener_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(get_metrics(anonymous_client, "secret").text)
        for sample in family.samples
    }
    expected_counts = {
        "waiting_cases urgent": 2,
        "waiting_cases_by_flag suicide": 2,
        "waiting_cases_by_flag threat": 1,
        "waiting_cases_by_flag victim_report": 0,
        "waiting_imminent_cases": 1,
        "waiting_possible_risks": 1,
        "unscreened_posts": 1,
        "posts_total": 5,
    }
    assert {name: values[name] for name in expected_counts} == expected_counts
    assert values["oldest_wait_seconds review"] // 3600 == 2
    assert values["oldest_possible_risk_wait_seconds"] // 3600 == 1
    assert values["oldest_unscreened_seconds"] // 3600 == 2
    assert values["reply_seconds_count 4xx"] >= 1
