import pytest

from tests.support.cases import make_case


@pytest.fixture
def review_case_ids(db):
    """Create three cases in the review lane, and return their ids in queue order."""
    texts = ["My heart races before every meeting.", "I lie awake fearing the worst.", "Crowds make me panic now."]
    case_ids = [make_case(db, text, "review", confidence=0.9 - index / 10) for index, text in enumerate(texts)]
    db.commit()
    return case_ids
