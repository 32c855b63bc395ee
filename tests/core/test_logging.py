import logging

import pytest

from app.core.logging import RedactingFormatter


def test_formatter_logs_exception_type_and_frames_without_message():
    private_text = "private words"
    with pytest.raises(ValueError) as caught:
        int(private_text)
    line = RedactingFormatter().format(logging.makeLogRecord({"exc_info": (caught.type, caught.value, caught.tb)}))
    assert "ValueError" in line
    assert "test_logging.py" in line
    assert private_text not in line
