import csv
import json
from datetime import timedelta

import pytest
from click.testing import CliRunner
from sqlalchemy import func, select

from app.batches.models import Batch, UploadChunk
from app.batches.tasks import IMPORT_CHUNK_SIZE, discard_uploads, import_next_batch
from app.batches.uploads import UPLOAD_CHUNK_BYTES
from app.cli import main
from app.core.clock import freeze_time, get_utc_now
from app.core.jobs import JobType
from app.posts.models import Post
from app.review.cases.service import open_cases
from app.screenings.service import store_screenings
from app.worker.drain import drain_jobs
from testkit.posts import make_verdict

MIXED_ROWS = (
    b'{"id": "1", "text": "I want to kill myself tonight"}\n'
    b'{"id": "2", "text": "=1+1 is how I check a new spreadsheet", "created_at": "teatime"}\n'
    b"this line is broken\n"
    b'{"id": "1", "text": "I want to kill myself tonight"}\n'
)
AMBIGUOUS_DATE_CSV = b"text,date\nSee you at the fair,03/04/2026\n"


@pytest.fixture
def client(create_api_client):
    return create_api_client("admin")


def build_rows(row_count, padding=b""):
    return b"".join(b'{"id": "%d", "text": "The soup is lovely"%b}\n' % (index, padding) for index in range(row_count))


def upload_file(client, data, name="posts.jsonl", **params):
    """Return the URL of the new batch."""
    response = client.post("/api/v1/batches", files={"file": (name, data)}, params=params)
    assert response.status_code == 202, response.text
    return f"/api/v1/batches/{response.json()['batch']}"


def get_counts(client, batch_url):
    report = client.get(batch_url).json()
    return [report[name] for name in ("state", "stored", "duplicates", "refused", "screened")]


def count_rows(db, table):
    return db.scalar(select(func.count()).select_from(table))


def download_csv(client, url):
    return list(csv.DictReader(client.get(url).content.decode("utf-8-sig").splitlines()))


def raise_system_exit():
    raise SystemExit


def test_each_row_is_stored_duplicate_or_refused(client, db):
    batch_url = upload_file(client, MIXED_ROWS)
    assert get_counts(client, batch_url) == ["reading", 0, 0, 0, 0]
    drain_jobs(JobType.READ_BATCH)
    assert get_counts(client, batch_url) == ["screening", 2, 1, 1, 0]
    assert count_rows(db, UploadChunk) == 0
    drain_jobs(JobType.SCORE_BATCH)
    assert get_counts(client, batch_url) == ["done", 2, 1, 1, 2]
    assert client.get(batch_url).json()["flags"]["suicide"] == 1
    issues = download_csv(client, f"{batch_url}/problems")
    assert [(issue["line"], issue["outcome"]) for issue in issues] == [("2", "kept"), ("3", "refused")]


def test_download_has_verdicts_and_escapes_formulas(client):
    batch_url = upload_file(client, MIXED_ROWS)
    drain_jobs(JobType.READ_BATCH, JobType.SCORE_BATCH)
    first_post, _ = map(json.loads, client.get(f"{batch_url}/posts").text.splitlines())
    assert (first_post["id"], first_post["lane"]) == ("1", "urgent")
    assert download_csv(client, f"{batch_url}/posts?format=csv")[1]["text"].startswith("'=1+1")


def test_report_and_download_include_signals_tiers_and_imminent_risk(client, db):
    batch_url = upload_file(client, build_rows(3))
    drain_jobs(JobType.READ_BATCH)
    verdicts = {
        1: make_verdict("urgent", imminent=True, other_flags=["threat"], language="es"),
        2: make_verdict("review", "suicide"),
        3: make_verdict("urgent", "threat"),
    }
    open_cases(db, store_screenings(db, "v1", verdicts))
    db.commit()
    expected_report = {"lanes": {"urgent": 2, "review": 1}, "flags": {"suicide": 2, "threat": 1}, "imminent": 1}
    assert client.get(batch_url).json().items() >= expected_report.items()
    row = download_csv(client, f"{batch_url}/posts?format=csv")[0]
    assert row.items() >= {"other_flags": "threat", "language": "es", "signal_threat": "0.9"}.items()
    assert row["imminent"].lower() == "true"


def test_batch_download_and_post_agree_on_lane_after_report(client):
    batch_url = upload_file(client, build_rows(2), source="forum")
    drain_jobs(JobType.READ_BATCH, JobType.SCORE_BATCH)
    report = {"source": "forum", "id": "0", "text": "The soup is lovely", "reported": True}
    client.post("/api/v1/posts", json={"posts": [report]})
    drain_jobs(JobType.SCORE_LIVE)
    assert client.get(batch_url).json()["lanes"] == {"review": 1, "clear": 1}
    rows = download_csv(client, f"{batch_url}/posts?format=csv")
    assert [row["lane"] for row in rows] == ["review", "clear"]
    assert [client.get(f"/api/v1/posts/{row['case']}").json()["lane"] for row in rows] == ["review", "clear"]


def test_second_upload_adds_only_duplicates(client):
    batch_urls = [upload_file(client, build_rows(5)) for _ in range(2)]
    drain_jobs(JobType.READ_BATCH)
    assert get_counts(client, batch_urls[1]) == ["done", 0, 5, 0, 0]


def test_uploading_download_adds_only_duplicates(client):
    data = b"text,author,author_id,created_at\nThe soup is lovely,sam,7,2026-03-01T09:30:00Z\n"
    batch_url = upload_file(client, data, "posts.csv")
    drain_jobs(JobType.READ_BATCH)
    second_batch_url = upload_file(client, client.get(f"{batch_url}/posts?format=csv").content, "batch-1.csv")
    drain_jobs(JobType.READ_BATCH)
    assert get_counts(client, second_batch_url) == ["done", 0, 1, 0, 0]


def test_import_resumes_after_worker_crash(client, advance_clock):
    row_count = IMPORT_CHUNK_SIZE + 30
    batch_url = upload_file(client, build_rows(row_count, padding=b" " * (UPLOAD_CHUNK_BYTES // IMPORT_CHUNK_SIZE)))
    with pytest.raises(SystemExit):
        import_next_batch(should_stop=raise_system_exit)
    assert get_counts(client, batch_url) == ["reading", IMPORT_CHUNK_SIZE, 0, 0, 0]
    assert not import_next_batch()
    advance_clock(minutes=1)
    drain_jobs(JobType.READ_BATCH)
    assert get_counts(client, batch_url) == ["screening", row_count, 0, 0, 0]


def test_import_resumes_after_worker_whose_clock_ran_ahead(client):
    batch_url = upload_file(client, build_rows(5))
    with freeze_time(get_utc_now() + timedelta(days=1)):
        import_next_batch(should_stop=lambda: True)
    drain_jobs(JobType.READ_BATCH)
    assert get_counts(client, batch_url) == ["screening", 5, 0, 0, 0]


def test_truncated_file_fails_batch_and_keeps_earlier_rows(client):
    batch_url = upload_file(client, b"[" + b",".join(build_rows(500).splitlines()) + b', {"id": "cut', "posts.json")
    drain_jobs(JobType.READ_BATCH)
    assert get_counts(client, batch_url)[:2] == ["failed", 500]
    assert client.get(batch_url).json()["error"]


def test_ambiguous_file_is_refused_without_option(client, db):
    response = client.post("/api/v1/batches", files={"file": ("posts.csv", AMBIGUOUS_DATE_CSV)})
    assert response.status_code == 422
    assert "day_first" in response.text
    assert count_rows(db, Batch) == 0
    upload_file(client, AMBIGUOUS_DATE_CSV, "posts.csv", day_first=True)
    drain_jobs(JobType.READ_BATCH)
    assert db.scalar(select(Post.created_at)).month == 4


def test_cancel_removes_unscreened_posts_unless_resubmitted(client, db):
    batch_url = upload_file(client, build_rows(5), source="forum")
    drain_jobs(JobType.READ_BATCH)
    client.post("/api/v1/posts", json={"posts": [{"source": "forum", "id": "3", "text": "The soup is lovely"}]})
    assert client.post(f"{batch_url}/cancel").status_code == 202
    drain_jobs(JobType.CLEAR_BATCH)
    assert db.scalars(select(Post.external_id)).all() == ["3"]
    assert client.get(batch_url).json().items() >= {"stored": 1, "removed": 4}.items()
    second_batch_url = upload_file(client, build_rows(5), source="forum")
    drain_jobs(JobType.READ_BATCH)
    assert get_counts(client, second_batch_url)[1:3] == [4, 1]


def test_delete_keeps_open_urgent_case(client, db):
    batch_url = upload_file(client, MIXED_ROWS)
    drain_jobs(JobType.READ_BATCH, JobType.SCORE_BATCH)
    assert client.post(f"{batch_url}/cancel").status_code == 409
    assert client.delete(batch_url).status_code == 202
    drain_jobs(JobType.CLEAR_BATCH)
    assert client.get(batch_url).status_code == 404
    assert client.get("/api/v1/batches").json()["batches"] == []
    assert db.scalars(select(Post.external_id)).all() == ["1"]
    assert client.post("/api/v1/queue/next").json()["lane"] == "urgent"


def test_discard_uploads_deletes_draft_after_one_day(create_session_client, db, advance_clock):
    create_session_client("admin").post("/batches", files={"file": ("posts.jsonl", MIXED_ROWS)})
    drain_jobs(JobType.READ_BATCH)
    discard_uploads()
    assert count_rows(db, Post) == 0
    assert count_rows(db, UploadChunk) == 1
    advance_clock(hours=25)
    discard_uploads()
    assert count_rows(db, Batch) == 0


def test_import_command_reports_each_row_issue(db, tmp_path):
    (path := tmp_path / "posts.jsonl").write_bytes(MIXED_ROWS)
    result = CliRunner().invoke(main, ["import", str(path)])
    assert result.exit_code == 0
    assert count_rows(db, Post) == 2
    assert "Line 3 refused" in result.stderr
    assert "2 stored, 1 duplicates, 1 refused" in result.stderr


def test_import_command_names_option_for_ambiguous_file(db, tmp_path):
    (path := tmp_path / "posts.csv").write_bytes(AMBIGUOUS_DATE_CSV)
    result = CliRunner().invoke(main, ["import", str(path)])
    assert result.exit_code == 1
    assert "--day-first" in result.stderr
