"""Builders for binary table files."""

import io
from xml.sax.saxutils import escape

from arro3.core import Array, DataType, Table
from arro3.io import write_parquet

from tests.support.files import build_zip

_ODS_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
)


def build_parquet(rows):
    file = io.BytesIO()
    columns = {name: Array(values, DataType.string()) for name, *values in zip(*rows, strict=True)}
    write_parquet(Table.from_pydict(columns), file)
    return file.getvalue()


def build_ods(rows):
    cell_template = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    table = "".join(
        f"<table:table-row>{''.join(cell_template.format(escape(cell)) for cell in row)}</table:table-row>"
        for row in rows
    )
    content = (
        f"<office:document-content {_ODS_NAMESPACES}><office:body><office:spreadsheet>"
        f'<table:table table:name="Posts">{table}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return build_zip({"mimetype": mimetype, "content.xml": content, "META-INF/manifest.xml": "<manifest/>"})
