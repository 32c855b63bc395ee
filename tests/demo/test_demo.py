import re
import socket

import httpx2

from testkit.processes import run_cli, run_server


def get_first_case_path(response):
    return re.search(r'<li id="case-\d+".*?href="(/cases/\d+)', response.text, re.DOTALL)[1]


def test_demo_serves_explained_and_decided_cases_from_separate_database(tmp_path):
    (tmp_path / ".env").write_text(f"SCREENER_DATABASE_URL=sqlite:///{tmp_path / 'real.db'}\n")
    log_path = tmp_path / "log"
    with (
        run_server(log_path, "demo") as server,
        httpx2.Client(base_url=server.url, follow_redirects=True, trust_env=False, timeout=60) as client,
    ):
        queue = client.get(re.search(r"moderator +(\S+)", log_path.read_text())[1])
        case_html = client.get(get_first_case_path(client.get("/queue?flag=suicide&lane=urgent"))).text
        follow_ups_html = client.get("/follow-ups?view=done").text
        insights_html = client.get("/insights").text
        timeline_html = client.get(f"{get_first_case_path(client.get('/queue?author=member-03'))}/timeline").text

    assert queue.url.path == "/queue"
    assert "Protocol for suicide risk" in case_html
    assert "<mark" in case_html
    for title in ("Suicide risk", "Threat", "Victim report"):
        assert f">{title}<" in follow_ups_html
    assert 'class="empty"' not in insights_html
    assert "Recent posts differ" in timeline_html
    assert not (tmp_path / "real.db").exists()


def test_serve_reports_port_in_use_in_one_line():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_cli("serve", "--port", listener.getsockname()[1])
    assert result.returncode == 1
    assert re.fullmatch(r"Error: Cannot listen on 127.0.0.1 port \d+: .*\n", result.stderr)
