import numpy as np
import pytest
import torch

from cloudvigil.core.errors import CloudvigilError
from cloudvigil.core.saving.storage import read_folder, storable, write_folder
from cloudvigil.nn import Network, Training, infer, linear_decay, seeded, shuffled_batches, train
from cloudvigil.nn.encoders import RecurrentEncoder

X = np.random.default_rng(0).normal(size=(64, 2))
Y = X @ [[2.0], [-1.0]]


@storable("test-line")
class Line(Network):
    def __init__(self, inputs):
        super().__init__(inputs=inputs)
        self.linear = torch.nn.Linear(inputs, 1)

    def forward(self, x):
        return self.linear(x)


def fit_line(validation_loss=None, targets=Y, **settings):
    rng = np.random.default_rng(0)
    with seeded(0):
        network = Line(2)
        history = Training(learning_rate=0.1, **settings)._train(
            network,
            lambda: shuffled_batches(np.arange(64), 16, rng),
            lambda rows: (
                (network(network.tensor(X[rows])) - network.tensor(targets[rows])) ** 2
            ).mean(),
            validation_loss,
        )
    return network, history


def test_it_learns_a_line_and_the_saved_network_agrees(tmp_path):
    network, _ = fit_line(epochs=60)
    np.testing.assert_allclose(infer(network, X, batch_size=10), Y, atol=0.01)
    write_folder(tmp_path, "model", network)
    np.testing.assert_array_equal(infer(read_folder(tmp_path, "model"), X), infer(network, X))


def test_it_stops_after_its_patience_and_keeps_the_best_epoch():
    stopped, history = fit_line(iter([3, 1, 2, 2, 0]).__next__, patience=2)
    assert (history.validation, history.best_epoch) == ([3, 1, 2, 2], 1)
    np.testing.assert_array_equal(infer(stopped, X), infer(fit_line(epochs=2)[0], X))


def test_divergence_is_an_error_and_not_a_useless_model():
    with pytest.raises(CloudvigilError, match="diverged"):
        fit_line(targets=Y * np.inf)


def test_each_update_is_clipped_and_then_takes_its_scheduled_rate():
    layer, weights = torch.nn.Linear(1, 1, bias=False), []
    torch.nn.init.zeros_(layer.weight)
    optimiser = torch.optim.SGD(layer.parameters(), lr=1)

    def batches():
        for _ in range(3):
            yield torch.tensor([-100.0])
            weights.append(layer.weight.item())

    scheduler = linear_decay(optimiser, updates=6, decay=4, warm_up=2)
    history = train(layer, optimiser, batches, layer, epochs=2, scheduler=scheduler, clip_norm=2)
    assert np.diff([0, *weights]) == pytest.approx([1, 2, 2, 1.5, 1, 0.5])
    assert history.training == pytest.approx([-100 * 4 / 3, -100 * 19 / 3])


def test_no_inputs_give_no_outputs():
    assert infer(Line(2), X[:0]).shape == (0, 1)


def test_a_recurrent_encoder_lets_go_of_its_earlier_states():
    states = RecurrentEncoder(3, "GRU", 8)(torch.zeros(5, 64, 3))
    assert states.untyped_storage().nbytes() == states.nbytes
