from dataclasses import replace
from pathlib import Path

import numpy as np

from app.classifier.labels import FLAGS
from app.screenings.active_model import get_base_model
from app.tuning.comparison import FlagCounts, count_flags
from app.tuning.examples import LabeledText, embed_examples, load_bundled_examples
from app.tuning.fitting import fit_heads, interpolate_heads


def fit_posts(classifier, posts):
    anchors = list(embed_examples(classifier, load_bundled_examples("anchors")))
    return fit_heads(classifier, classifier, list(embed_examples(classifier, posts)), [], anchors)


def screen_text(classifier, heads, text):
    return classifier.apply_tuning("refitted", {}, heads).screen(text)


def test_fit_heads_learns_from_the_window_that_raised_a_long_post(stub_model):
    heads = fit_posts(stub_model, [LabeledText("fine|fine|wipe|fine", "none", "other_abuse")] * 30)
    assert screen_text(stub_model, heads, "wipe").flag is None
    assert screen_text(stub_model, heads, "abuse").flag == "other_abuse"


def test_fit_heads_learns_the_condition_from_recategorized_posts(stub_model):
    heads = fit_posts(stub_model, [LabeledText("distress", "stress", "other_distress")] * 60)
    assert screen_text(stub_model, heads, "distress").flag == "stress"


def test_fit_heads_learns_a_missed_threat(stub_model):
    heads = fit_posts(stub_model, [LabeledText("wipe", "threat", "other_abuse"), LabeledText("fine", "none")] * 30)
    assert screen_text(stub_model, heads, "wipe").flag == "threat"


def test_fit_heads_keeps_a_confirmed_possible_risk_queued_despite_dismissals(stub_model):
    posts = [LabeledText("hint", "none", "suicide")] * 60 + [LabeledText("hint", "suicide", "suicide")]
    assert screen_text(stub_model, fit_posts(stub_model, posts), "hint").flag == "suicide"


def test_fit_heads_leaves_imminent_unchanged(stub_model):
    heads = fit_posts(stub_model, [LabeledText("risk imminent", "none", "suicide")] * 30)
    index = heads.outputs.index("imminent")
    assert (heads.weights[index] == stub_model.heads.weights[index]).all()


def test_interpolate_heads_can_keep_risk_unchanged(stub_model):
    fitted = fit_posts(stub_model, [LabeledText("wipe risk", "none", "suicide")] * 30)
    heads, index = interpolate_heads(stub_model.heads, fitted, 1, keeps_risk=True), fitted.outputs.index("risk")
    assert fitted.bias[index] != stub_model.heads.bias[index]
    assert heads.bias[index] == stub_model.heads.bias[index]
    assert (heads.weights[index] == stub_model.heads.weights[index]).all()


def test_safety_set_detects_bundled_heads_with_lower_risk():
    classifier = get_base_model()
    examples = list(embed_examples(classifier, load_bundled_examples("safety")))
    heads = classifier.heads
    lowered = replace(heads, bias=heads.bias - 2 * (np.array(heads.outputs) == "risk"))
    assert count_flags(examples, heads, lowered, classifier.thresholds).has_lost_risk
    assert not count_flags(examples, heads, heads, classifier.thresholds).has_lost_risk


def test_flag_counts_reads_a_comparison_stored_by_the_first_release():
    names = "risk_urgent", "risk_queued", "abuse_queued", "distress_queued", "harmless_queued", "harmless_urgent"
    counts = FlagCounts.model_validate({name: {"posts": 2, "current": 1, "candidate": 1} for name in names})
    assert counts.threat_urgent.posts == 0


def test_bundled_sets_are_disjoint_from_each_other_and_from_training():
    posts = load_bundled_examples("safety") + load_bundled_examples("anchors")
    paths = Path(__file__).parents[2].glob("recipes/examples/*.tsv")
    training_texts = {line.split("\t")[0].lower() for path in paths for line in path.read_text("utf-8").splitlines()}
    texts = {post.text.lower() for post in posts}
    assert len(texts) == len(posts)
    assert not texts & training_texts


def test_bundled_sets_cover_every_flag():
    posts = load_bundled_examples("safety") + load_bundled_examples("anchors")
    assert {post.label for post in posts} == {*FLAGS, "none"}
