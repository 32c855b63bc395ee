import json
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from app.classifier import pretrained
from app.classifier.labels import BULLYING, LABELS
from app.classifier.model_directory import load_classifier
from app.core.errors import AppError
from tests.support.checkpoints import MODEL_TYPES, save_tiny_model

PAPER_NAMES = {
    "Age CB": "age_bullying",
    "Anxiety": "anxiety",
    "Bipolar": "bipolar",
    "Ethnicity CB": "ethnicity_bullying",
    "Gender CB": "gender_bullying",
    "Non-Suicide": "none",
    "Personality Disorder": "personality_disorder",
    "Religion CB": "religion_bullying",
    "Stress": "stress",
    "Suicide": "suicide",
}
DEFAULT_CLASS_NAMES = [f"LABEL_{number}" for number in range(10)]
POST = "the hopeless day again"


def compute_reference_logits(directory):
    model = pretrained.load_weights("AutoModelForSequenceClassification", directory)
    return model(pretrained.load_tokenizer(directory)(POST, return_tensors="pt").input_ids).logits[0].detach()


def update_config(directory, **values):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_checkpoint_with_paper_class_names_derives_risk_and_abuse_from_scores(tmp_path, model_type):
    directory = save_tiny_model(tmp_path, model_type, PAPER_NAMES)
    verdict = load_classifier(directory).screen(POST)
    expected = dict(zip(PAPER_NAMES.values(), compute_reference_logits(directory).softmax(0).tolist(), strict=True))
    assert verdict.scores == pytest.approx(expected, abs=1e-5)
    assert verdict.risk == pytest.approx(expected["suicide"], abs=1e-5)
    assert verdict.abuse == pytest.approx(sum(expected[label] for label in BULLYING), abs=1e-5)


def test_checkpoint_output_named_risk_is_independent_signal(tmp_path):
    directory = save_tiny_model(tmp_path, classes=["risk", *LABELS])
    verdict, logits = load_classifier(directory).screen(POST), compute_reference_logits(directory)
    assert verdict.risk == pytest.approx(logits[0].sigmoid().item(), abs=1e-5)
    assert list(verdict.scores.values()) == pytest.approx(logits[1:].softmax(0).tolist(), abs=1e-5)


def test_load_classifier_rejects_unknown_classes_until_mapped(tmp_path, override_settings):
    directory = save_tiny_model(tmp_path, classes=[*DEFAULT_CLASS_NAMES, "Normal"])
    with pytest.raises(AppError, match=r"does not know: LABEL_0, .*SCREENER_MODEL_LABELS"):
        load_classifier(directory)
    override_settings(model_labels=json.dumps(dict.fromkeys([*DEFAULT_CLASS_NAMES, "Normal"], "none")))
    with pytest.raises(AppError, match="no class for suicide"):
        load_classifier(directory)
    override_settings(
        model_labels=json.dumps(dict(zip(DEFAULT_CLASS_NAMES, LABELS, strict=True)) | {"Normal": "Non-Suicide"})
    )
    expected = compute_reference_logits(directory).softmax(0)[-2:].sum().item()
    assert load_classifier(directory).screen(POST).scores["none"] == pytest.approx(expected, abs=1e-5)


def test_load_classifier_rejects_label_mapping_that_is_not_json(tmp_path, override_settings):
    directory = save_tiny_model(tmp_path, classes=LABELS)
    override_settings(model_labels="LABEL_0=suicide")
    with pytest.raises(AppError, match="SCREENER_MODEL_LABELS: Invalid JSON"):
        load_classifier(directory)


def test_load_classifier_rejects_untrained_head(tmp_path):
    directory = save_tiny_model(tmp_path)
    with pytest.raises(AppError, match="screener model train"):
        load_classifier(directory)
    update_config(tmp_path, id2label=dict(enumerate(LABELS)))
    with pytest.raises(AppError, match="not a trained classifier"):
        load_classifier(directory)


@pytest.mark.parametrize(("pattern", "message"), [("tokenizer*", "no tokenizer"), ("*.safetensors", "Cannot load")])
def test_load_classifier_rejects_checkpoint_with_missing_files(tmp_path, pattern, message):
    directory = save_tiny_model(tmp_path, classes=LABELS)
    for path in tmp_path.glob(pattern):
        path.unlink()
    with pytest.raises(AppError, match=message):
        load_classifier(directory)


def test_load_classifier_never_runs_checkpoint_code(tmp_path):
    directory = save_tiny_model(tmp_path, classes=LABELS)
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    update_config(
        tmp_path, auto_map={"AutoConfig": "custom.Config", "AutoModelForSequenceClassification": "custom.Model"}
    )
    assert load_classifier(directory).screen(POST).risk > 0
    update_config(tmp_path, model_type="custom")
    with pytest.raises(AppError, match="needs code of its own"):
        load_classifier(directory)
    assert not (tmp_path / "ran").exists()


def test_load_classifier_without_torch_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(AppError, match=r'pip install "\.\[torch\]"'):
        load_classifier("someone/classifier")


@pytest.fixture
def gated_hub(tmp_path, monkeypatch):
    """Serves one tiny classifier under any id, to requests with the bearer token `accepted`."""
    save_tiny_model(files := tmp_path / "files", classes=LABELS)

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = files / self.path.rpartition("/")[2]
            if self.headers["Authorization"] != "Bearer accepted":
                status, body, headers = 401, b"", {"X-Error-Code": "GatedRepo"}
            elif path.is_file():
                status, body, headers = 200, path.read_bytes(), {"ETag": sha1(path.read_bytes()).hexdigest()}
            else:
                status, body, headers = 404, b"", {"X-Error-Code": "EntryNotFound"}
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body), "X-Repo-Commit": "a" * 40}).items():
                self.send_header(name, str(value))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_load_classifier_explains_gated_model_and_loads_it_with_token(gated_hub, tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "ENDPOINT", gated_hub)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", gated_hub + "/{repo_id}/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10)
    monkeypatch.setenv("HF_TOKEN", "other")
    with pytest.raises(AppError, match=r"accept its terms at https://huggingface.co/lab/gated.*HF_TOKEN"):
        load_classifier("lab/gated")
    monkeypatch.setenv("HF_TOKEN", "accepted")
    assert load_classifier("lab/gated").version == load_classifier(str(tmp_path / "files")).version
