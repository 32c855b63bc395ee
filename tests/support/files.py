"""Builders for in-memory input files, and helpers that parse them."""

import io
import json
import zipfile

from app.parsers import IncomingPost, ParseOptions, RejectedRow, parse_posts


def parse_file(data, name="posts.csv", **options):
    data = data.encode() if isinstance(data, str) else data
    return list(parse_posts(io.BytesIO(data), name, ParseOptions(**options)))


def parse_json(value, name="posts.json", **options):
    return parse_file(json.dumps(value, indent=1), name, **options)


def build_jsonl(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def get_texts(rows):
    """Return the text of each post in `rows`, with None for each rejected row."""
    return [row.text if isinstance(row, IncomingPost) else None for row in rows]


def get_rejected_rows(rows):
    return [row for row in rows if isinstance(row, RejectedRow)]


def build_zip(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def build_workbook(**sheets):
    from openpyxl import Workbook

    workbook, file = Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(file)
    return file.getvalue()
