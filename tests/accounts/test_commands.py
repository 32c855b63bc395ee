import pytest
from click.testing import CliRunner

from app.accounts.authentication import authenticate_password
from app.accounts.permissions import SourceActor
from app.accounts.queries import get_user_by_name
from app.accounts.tokens import authenticate_token
from app.cli import main
from tests.accounts.forms import NEW_PASSWORD, PASSWORD, is_signed_in, make_user_with_password, sign_in, submit_form
from tests.support.cases import make_case
from tests.support.databases import reset_engine

ADD_ADA = "user add ada --role admin --password-stdin"


def run_command(arguments, stdin=None):
    return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)


def test_user_add_creates_database():
    reset_engine()
    result = run_command(ADD_ADA, f"\ufeff{PASSWORD}\r\n")
    assert result.exit_code == 0
    assert result.stdout == ""
    assert authenticate_password("ada", PASSWORD, "192.0.2.1", ()).role == "admin"
    reset_engine()


def test_user_add_prompts_for_password(browser_client):
    assert run_command("user add sam --role auditor", f"{PASSWORD}\n{PASSWORD}\n").exit_code == 0
    assert sign_in(browser_client).status_code == 303


def test_failed_command_prints_one_line_and_changes_nothing(database):
    run_command(ADD_ADA, PASSWORD)
    for arguments, stdin, reason in [
        (ADD_ADA, PASSWORD, "already an account named ada"),
        ("user add kim --role admin --password-stdin", "", "at least 12 characters"),
        ("user add kim --role admin --password-stdin", b"\xff" * 20, "not UTF-8"),
        ("user role ada auditor", None, "last admin"),
        ("user deactivate ada", None, "last admin"),
        ("token create nobody", None, "no account named nobody"),
        ("token revoke 7", None, "no token 7"),
    ]:
        result = run_command(arguments, stdin)
        assert result.exit_code == 1
        assert result.stdout == ""
        assert result.stderr.count("\n") == 1
        assert reason in result.stderr
    assert run_command("user list").stdout == "ada\tadmin\tactive\n"


def test_commands_restore_admin_access(browser_client):
    make_user_with_password()
    for arguments in ("user deactivate sam", "user activate sam", "user role sam admin"):
        assert run_command(arguments).exit_code == 0
    run_command("user password sam --password-stdin", NEW_PASSWORD)
    sign_in(browser_client, password=NEW_PASSWORD)
    assert browser_client.get("/admin/people").status_code == 200


@pytest.mark.parametrize("arguments", ["user invite kim --role auditor", "user reset sam"])
def test_invite_and_reset_print_only_link(browser_client, override_settings, arguments):
    override_settings(public_url="http://testserver")
    make_user_with_password()
    submit_form(browser_client, run_command(arguments).stdout.strip(), password=NEW_PASSWORD, again=NEW_PASSWORD)
    assert is_signed_in(browser_client)


@pytest.mark.parametrize("arguments", ["user deactivate sam", "user role sam auditor"])
def test_removing_review_permission_releases_claim(create_api_client, db, arguments):
    make_case(db)
    db.commit()
    create_api_client("moderator", "sam").post("/api/v1/queue/next")
    run_command(arguments)
    assert create_api_client("moderator", "kim").post("/api/v1/queue/next").status_code == 200


def test_token_create_prints_only_token(db):
    sam = make_user_with_password()
    [user_token] = run_command("token create sam").stdout.splitlines()
    [source_token] = run_command("token create forum --source --label Live").stdout.splitlines()
    assert authenticate_token(db, user_token) == sam
    assert authenticate_token(db, source_token) == SourceActor("source:forum", "forum")
    db.commit()
    run_command("token revoke 1")
    assert run_command("token list").stdout == f"2\tsource:forum\t{source_token[-4:]}\tLive\n"


def test_password_command_overrides_single_sign_on(create_browser_client, db, override_settings):
    override_settings(oidc_issuer="http://127.0.0.1")
    make_user_with_password()
    get_user_by_name(db, "sam").sso_identity = "issuer subject"
    db.commit()
    run_command("user password sam --password-stdin", NEW_PASSWORD)
    assert sign_in(create_browser_client(), password=NEW_PASSWORD).status_code == 303
    run_command("user keep-password sam --off")
    assert sign_in(create_browser_client(), password=NEW_PASSWORD).status_code == 401
