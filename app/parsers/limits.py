"""Size limits for uploaded files. docs/files.md states each of them."""

MAX_FILE_BYTES = 2**30  # after decompression
MAX_ARCHIVE_MEMBERS = 10_000
MAX_COMPRESSION_LAYERS = 3
MAX_ZIP_INDEX_BYTES = 32 * 2**20

MAX_WORKBOOK_TEXT_BYTES = 200 * 2**20  # A workbook's shared strings cannot be streamed.
MAX_WORKBOOK_ROW_ELEMENTS = 200_000  # XML tags; a full row of 16,384 cells has about 100,000
MAX_CONVERTER_MEMORY_BYTES = 256 * 2**20
MAX_CONVERTER_SECONDS = 300

MAX_ROW_CHARACTERS = 5_000_000  # a table row or JSON record, with all its fields
MAX_CSV_COLUMNS = 100_000
MAX_JSON_NESTING = 100

# Lookup tables that resolve references between the records of one export.
MAX_LOOKUP_ENTRIES = 1_000_000
MAX_LOOKUP_CHARACTERS = 50_000_000

MAX_POST_CHARACTERS = 100_000
MAX_SOURCE_CHARACTERS = 100
MAX_NAME_CHARACTERS = 255  # id, parent_id, author, author_id, thread and label
MAX_URL_CHARACTERS = 2_000

ROW_TOO_LONG = f"The row is over the limit of {MAX_ROW_CHARACTERS:,} characters a row ({MAX_POST_CHARACTERS:,} a post)."
FILE_TOO_LARGE = "The file is over the limit of 1 GB after unpacking. Split it into smaller files."
