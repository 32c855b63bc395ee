import numpy as np
import pytest

from app.classifier.heads import Heads
from app.classifier.labels import LABELS, SIGNALS
from app.classifier.model import encode_windows
from app.classifier.model_directory import load_classifier
from app.classifier.pretrained import load_splitter
from app.core.errors import AppError
from app.training.corpus import build_corpus
from app.training.datasets import Row
from app.training.recipe import EncoderConfig, FirstStageConfig, Recipe
from tests.support.checkpoints import FILLER_WORDS, MODEL_TYPES, save_tiny_model

torch = pytest.importorskip("torch")

from app.training.export import export_networks  # noqa: E402
from app.training.losses import POOLING_INVERSE_TEMPERATURES, compute_label_loss  # noqa: E402
from app.training.network import create_first_stage, load_network  # noqa: E402
from app.training.trainer import Trainer  # noqa: E402

# Together these fill several packed rows. The last is longer than ModernBERT's local attention.
TEXTS = ["garden", "a panic again today", "the slur", " ".join(FILLER_WORDS * 4) + " hopeless"] * 8


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    # Large weights make the output depend on every token and position. A first stage needs 32 or more tokens.
    config = {"initializer_range": 0.15, "vocab_size": 64}
    return {name: save_tiny_model(tmp_path_factory.mktemp(name), name, **config) for name in MODEL_TYPES}


def load_test_network(base, token_ids=None, **options):
    torch.manual_seed(0)
    return load_network(EncoderConfig(base=base, **options), token_ids).eval().requires_grad_(False)


def build_test_corpus(base, **rows_by_dataset):
    recipe = Recipe(encoder={"base": base}, datasets={name: {} for name in rows_by_dataset})
    return build_corpus(recipe, rows_by_dataset, load_splitter(base, 30))


def compute_reference_logits(network, windows):
    """Run each of `windows`, a list of token ids, alone through the unmodified transformers model."""
    return torch.cat([network.heads(network(torch.tensor([tokens]))) for tokens in windows]).detach().numpy()


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_compute_window_logits_matches_unpacked_encoder(bases, model_type):
    network = load_test_network(bases[model_type])
    corpus = build_test_corpus(bases[model_type], all=[Row(text, "none", "") for text in TEXTS])
    windows = [tokens.tolist() for tokens in np.split(corpus.tokens, corpus.window_offsets[1:-1])]
    logits = network.compute_window_logits(corpus, np.arange(corpus.window_count)).numpy()
    assert logits == pytest.approx(compute_reference_logits(network, windows), abs=1e-4)


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_export_networks_int8_graphs_match_torch(bases, model_type, tmp_path):
    encoder, splitter = load_test_network(bases[model_type]), load_splitter(bases[model_type], 30)
    first_stage = create_first_stage(FirstStageConfig(layer_count=2, hidden_size=32), encoder).eval()
    export_networks(encoder, first_stage, splitter, SIGNALS, tmp_path)
    classifier = load_classifier(str(tmp_path))
    windows = [splitter.split(text)[0] for text in TEXTS[:4]]
    token_ids = [splitter.add_special_tokens(window.tokens) for window in windows]
    encoder_logits = np.array([classifier.compute_logits([window]) for window in windows])
    assert encoder_logits == pytest.approx(compute_reference_logits(encoder, token_ids), abs=0.1)
    first_stage_logits, _ = encode_windows(classifier.first_stage.encoder, windows)
    assert first_stage_logits == pytest.approx(compute_reference_logits(first_stage, token_ids), abs=0.05)


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_load_network_keeps_only_lowest_layers(bases, model_type):
    full, truncated = (load_test_network(bases[model_type], layer_count=count).state_dict() for count in (None, 1))
    assert set(truncated) < set(full)
    assert all(torch.equal(weights, full[name]) for name, weights in truncated.items() if name.startswith("encoder"))


def test_load_network_keeps_embeddings_of_pruned_vocabulary(bases):
    full, pruned = load_test_network(bases["bert"]), load_test_network(bases["bert"], token_ids=[0, 1, 2, 3, 9])
    assert torch.equal(pruned(torch.tensor([[2, 4, 3]])), full(torch.tensor([[2, 9, 3]])))


def test_load_network_rejects_unsupported_architecture(tmp_path):
    with pytest.raises(AppError, match="not a BERT, RoBERTa or ModernBERT"):
        load_test_network(save_tiny_model(tmp_path, "albert"))


def test_compute_label_loss_ignores_unknown_targets(bases):
    corpus = build_test_corpus(bases["bert"], all=[Row("the garden", "not_abuse", "")])
    logits = torch.zeros(1, len(LABELS) + len(SIGNALS), requires_grad=True)
    compute_label_loss(logits, corpus, np.arange(1)).backward()
    outputs = [output for output, gradient in zip((*LABELS, *SIGNALS), logits.grad[0], strict=True) if gradient]
    assert outputs == ["threat", "abuse"]


def test_compute_label_loss_pools_windows_like_heads(bases):
    corpus = build_test_corpus(bases["bert"], all=[Row("the garden again today. " * 14, "none", "")])
    single_window_corpus = build_test_corpus(bases["bert"], all=[Row("the garden", "none", "")])
    logits = np.random.default_rng(0).normal(scale=3, size=(corpus.window_count, len(LABELS) + len(SIGNALS)))
    heads = Heads(SIGNALS, None, None, np.array([POOLING_INVERSE_TEMPERATURES[signal] for signal in SIGNALS]))
    pooled_logits = heads.pool_logits(logits, np.diff(corpus.window_offsets))[None]
    loss = compute_label_loss(torch.tensor(logits).float(), corpus, np.arange(1))
    expected = compute_label_loss(torch.tensor(pooled_logits).float(), single_window_corpus, np.arange(1))
    assert corpus.window_count > 1
    assert loss.item() == pytest.approx(expected.item(), abs=1e-4)


def test_trainer_adds_highest_scoring_negatives_from_second_epoch(bases, tmp_path):
    """The network scores a window by its length, so the longest harmless rows are the hard negatives."""
    rows = [Row("a " * 3, "none", "")] * 8 + [Row("a " * 15, "none", "")] * 2 + [Row("a " * 25, "unknown", "")]
    corpus = build_test_corpus(bases["bert"], feed=rows)
    lengths, trained_lengths = np.diff(corpus.window_offsets), []

    class LengthNetwork(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.heads = torch.nn.Linear(1, len(LABELS) + len(SIGNALS))

        def compute_window_logits(self, corpus, windows):
            if self.training:
                trained_lengths.append(lengths[windows].tolist())
            return self.heads.bias + torch.tensor(lengths[windows])[:, None]

    config = EncoderConfig(base="any", epochs=2, epoch_sizes={"feed": 1}, hard_negatives={"feed": 2})
    Trainer(LengthNetwork(), config, corpus, None, tmp_path / "checkpoint.pt", seed=0).train("Test")
    first_epoch, second_epoch = trained_lengths
    assert first_epoch == [lengths[0]]
    assert sorted(second_epoch) == sorted([lengths[1], *np.sort(lengths)[-3:-1]])
