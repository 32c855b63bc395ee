import pytest

from app.classifier.labels import LABELS, REQUIRED_SIGNALS, SIGNALS
from app.classifier.pretrained import load_splitter
from app.core.errors import AppError
from app.training.recipe import EncoderConfig, ForeignWordsConfig
from tests.support.checkpoints import save_tiny_model

torch = pytest.importorskip("torch")

from app.training.export import export_networks  # noqa: E402
from app.training.foreign_words import compute_foreign_embeddings, extend_tokenizer, select_foreign_words  # noqa: E402
from app.training.network import load_network  # noqa: E402
from app.training.warm_start import load_initial_weights  # noqa: E402


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def trained_network(base):
    network = load_network(EncoderConfig(base=base), None)
    with torch.no_grad():
        for parameter in network.encoder.encoder.parameters():
            parameter += torch.randn_like(parameter) * 0.1
    return network


@pytest.fixture(scope="module")
def model_directory(base, trained_network, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("model")
    export_networks(trained_network, None, load_splitter(base, 30), REQUIRED_SIGNALS, output_directory)
    return output_directory


def test_load_initial_weights_restores_layers_and_heads(base, trained_network, model_directory):
    network = load_network(EncoderConfig(base=base), None)
    load_initial_weights(network, model_directory)
    torch.testing.assert_close(network.encoder.state_dict(), trained_network.encoder.state_dict(), atol=0.01, rtol=0)
    risk_index, imminent_index = (len(LABELS) + SIGNALS.index(signal) for signal in ("risk", "imminent"))
    torch.testing.assert_close(network.heads.weight[risk_index], trained_network.heads.weight[risk_index])
    assert network.heads.bias[imminent_index] < network.heads.bias[risk_index]


def test_load_initial_weights_rejects_another_architecture(base, model_directory):
    with pytest.raises(AppError, match="does not have the architecture"):
        load_initial_weights(load_network(EncoderConfig(base=base, layer_count=1), None), model_directory)


def test_load_network_freezes_the_lowest_layers(base):
    layers = load_network(EncoderConfig(base=base, frozen_layer_count=1), None).encoder.encoder.layer
    assert [layer.output.dense.weight.requires_grad for layer in layers] == [False, True]


def test_extend_tokenizer_reads_a_foreign_word_as_one_token(base):
    tokenizer = load_splitter(base, 30).tokenizer
    words_by_token = select_foreign_words(tokenizer, ["en", "es"], 100)
    assert words_by_token["tambien"] == "también"
    assert extend_tokenizer(tokenizer, words_by_token).encode("También").tokens[1:-1] == ["tambien"]


def test_compute_foreign_embeddings_copies_the_nearest_english_word(base):
    tokenizer, base_embeddings = load_splitter(base, 30).tokenizer, torch.eye(32)
    config = ForeignWordsConfig(aligner=base, word_count=1)
    embeddings = compute_foreign_embeddings(["garden", "panic"], tokenizer, base_embeddings, config)
    assert embeddings.argmax(1).tolist() == [tokenizer.token_to_id("garden"), tokenizer.token_to_id("panic")]
