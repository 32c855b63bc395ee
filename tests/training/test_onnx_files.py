import numpy as np
import pytest

torch = pytest.importorskip("torch")


def test_save_quantized_keeps_precision_beside_outlier_in_wide_layer(tmp_path):
    import onnxruntime

    from app.training.onnx_files import save_quantized

    torch.manual_seed(0)
    layer = torch.nn.Sequential(torch.nn.Linear(512, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 512)).eval()
    states = torch.randn(1, 5, 512)
    with torch.no_grad():
        layer[0].bias[0], layer[2].weight[:, 0] = 1000, 0
        expected = layer(states).numpy()
    save_quantized(torch.onnx.export(layer, (states,), input_names=["states"]).model_proto, tmp_path / "layer.onnx")
    [actual] = onnxruntime.InferenceSession(tmp_path / "layer.onnx").run(None, {"states": states.numpy()})
    assert np.abs(actual - expected).mean() < 0.05 * np.abs(expected).mean()
