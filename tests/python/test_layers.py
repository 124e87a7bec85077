"""The recorder, baselines, policies and diagnoses in Python."""

import numpy as np
import pytest
import torch

import tensorcmp


class Net(torch.nn.Module):
    """It runs its layers in another order than it declares them."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.head, self.act = torch.nn.Linear(32, 8), torch.nn.ReLU(inplace=True)
        self.stem, self.cell = torch.nn.Linear(16, 32), torch.nn.GRU(32, 32)

    def forward(self, x):
        return {"y": self.head(self.act(self.cell(self.act(self.stem(x)))[0].clone())), "n": 3}


def layers_of(net, dtype=torch.float32, **options):
    with tensorcmp.record(net.to(dtype), **options) as layers:
        net(tensorcmp.generate({"x": "f32:20,16"}, framework="torch")["x"].to(dtype))
    return layers


def test_outputs_are_copied_in_the_order_of_execution():
    net = Net()
    layers = layers_of(net)
    assert list(layers) == ["stem", "act", "cell[0]", "cell[1]", "act#2", "head", "output['y']"]
    assert layers["stem"].min() < 0 and not layers["stem"].requires_grad
    net(torch.ones(1, 16))
    assert len(layers) == 7
    assert list(layers_of(net, include=["h*", "stem"])) == ["stem", "head"]
    with pytest.raises(ValueError, match="no layer's name matches 'tail'"):
        layers_of(net, include="tail")


def test_the_first_bad_layer_survives_saving(client, compare, tmp_path):
    broken = Net()
    broken.cell.register_forward_hook(lambda _, __, output: (2 * output[0], output[1]))
    runs = layers_of(broken, torch.bfloat16), layers_of(Net()), layers_of(Net(), torch.bfloat16)
    assert client.compare(runs[2], runs[1], baseline=runs[2])
    report = client.compare(runs[0], runs[1], baseline=runs[2], explain=True)
    assert report.total.first_failure.name == report.total.largest_jump.layer.name == "cell[0]"
    finding = report.summaries[2].diagnosis.findings[0]
    assert (finding.cause, round(finding.value, 1)) == ("CAUSE_SCALED", 2)
    assert "cell[0]" in report.to_html()
    paths = [tmp_path / f"{number}.safetensors" for number in range(3)]
    for path, run in zip(paths, runs, strict=True):
        tensorcmp.save(path, run)
    saved = compare(*paths[:2], "--baseline", paths[2], status=1)
    assert saved["total"]["firstFailure"]["name"] == "cell[0]"


def test_a_policy(client, tmp_path):
    policy = tmp_path / "p.toml"
    policy.write_text('version = 1\n[[tensors]]\nmatch = ["a", "z"]\natol = 2')
    with pytest.warns(match="no name matches 'z'"):
        report = client.compare(
            dict.fromkeys("ab", np.ones(2)), dict.fromkeys("ab", np.zeros(2)), policy=policy
        )
    assert [summary.verdict for summary in report.summaries] == ["VERDICT_PASS", "VERDICT_FAIL"]
    policy.write_text("version = 1\natoll = 2")
    with pytest.raises(ValueError, match="line 2: unknown key 'atoll'"):
        client.compare(1, 1, policy=policy)
