import pytest

from app.accounts.models import ApiToken
from app.accounts.tokens import list_tokens
from testkit.users import create_user_token, make_user
from tests.accounts.forms import build_bearer_header, extract_secret, set_past_timestamp
from tests.support.audit import get_audit_entries

STATS = "/api/v1/stats"


def test_token_is_shown_once_and_works_until_revoked(create_session_client, anonymous_client, db):
    admin = create_session_client("admin")
    make_user("auditor", "kim")
    token = extract_secret(admin.post("/admin/tokens", data={"person": "kim", "label": "Monthly report"}))
    assert anonymous_client.get(STATS, headers=build_bearer_header(token)).status_code == 200
    listing = admin.get("/admin/tokens").text
    assert "Monthly report" in listing
    assert token not in listing
    assert "Never" not in listing
    assert [admin.post("/admin/tokens/1/revoke").status_code for _ in range(2)] == [200, 404]
    assert anonymous_client.get(STATS, headers=build_bearer_header(token)).status_code == 401
    rows = get_audit_entries(db, "token")
    assert [row["action"] for row in rows] == ["create", "revoke"]
    assert token not in str(rows)


def test_source_token_survives_deactivation_of_creator(create_session_client, anonymous_client):
    creator, admin = create_session_client("admin", "creator"), create_session_client("admin")
    token = extract_secret(creator.post("/admin/tokens", data={"source": "forum"}))
    admin.post(f"/admin/people/{creator.actor.id}/deactivate")
    stored = anonymous_client.post(
        "/api/v1/posts", json={"posts": [{"text": "Hello"}]}, headers=build_bearer_header(token)
    )
    case = stored.json()["posts"][0]["case"]
    assert (
        anonymous_client.get(
            f"/api/v1/posts/{case}", headers=build_bearer_header(create_user_token(admin.actor))
        ).json()["source"]
        == "forum"
    )


def test_user_revokes_only_own_tokens(create_session_client, db):
    sam, kim = create_session_client("moderator", "sam"), create_session_client("moderator", "kim")
    create_user_token(sam.actor)
    assert kim.post("/account/tokens/1/revoke").status_code == 404
    assert sam.post("/account/tokens/1/revoke").status_code == 200
    assert list_tokens(db) == []


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic c2FtOnNhbQ==", b"Bearer \xff"])
def test_invalid_token_returns_401(anonymous_client, header):
    response = anonymous_client.get(STATS, headers={"Authorization": header})
    assert response.status_code == 401
    assert response.headers["WWW-Authenticate"] == "Bearer"
    assert response.json()["error"]["code"] == "unauthenticated"


def test_token_use_updates_used_at(create_api_client, db):
    client = create_api_client("auditor")
    set_past_timestamp(ApiToken.used_at, days=3)
    client.get(STATS)
    [(token, _)] = list_tokens(db)
    assert token.used_at > token.created_at


def test_rate_limit_is_per_token_and_sets_retry_after(create_api_client, override_settings, advance_clock):
    override_settings(api_calls_per_minute=3)
    client, other_client = create_api_client("admin"), create_api_client("admin")
    post = {"posts": [{"text": "Hello"}]}
    assert [client.post("/api/v1/posts", json=post).status_code for _ in range(4)] == [202, 202, 202, 429]
    response = client.get(STATS)
    assert response.json()["error"]["code"] == "rate_limited"
    assert other_client.get(STATS).status_code == 200
    advance_clock(seconds=int(response.headers["Retry-After"]))
    assert client.get(STATS).status_code == 200
