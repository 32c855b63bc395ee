import pytest

from testkit.cluster import SAMPLE_TEXTS, Cluster


@pytest.fixture
def cluster(tmp_path):
    instance = Cluster(tmp_path)
    yield instance
    instance.close()
    assert [text for text in SAMPLE_TEXTS if text in instance.read_logs()] == []
