import numpy as np
import pytest
import torch

from cloudvigil.core.errors import CloudvigilError
from cloudvigil.core.saving.storage import read_folder, storable, write_folder
from cloudvigil.nn import Network, Training, infer, seeded, shuffled_batches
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


def train(validation_loss=None, targets=Y, **settings):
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
    network, _ = train(epochs=60)
    np.testing.assert_allclose(infer(network, X, batch_size=10), Y, atol=0.01)
    write_folder(tmp_path, "model", network)
    np.testing.assert_array_equal(infer(read_folder(tmp_path, "model"), X), infer(network, X))


def test_it_stops_after_its_patience_and_keeps_the_best_epoch():
    stopped, history = train(iter([3, 1, 2, 2, 0]).__next__, patience=2)
    assert (history.validation, history.best_epoch) == ([3, 1, 2, 2], 1)
    np.testing.assert_array_equal(infer(stopped, X), infer(train(epochs=2)[0], X))


def test_divergence_is_an_error_and_not_a_useless_model():
    with pytest.raises(CloudvigilError, match="diverged"):
        train(targets=Y * np.inf)


def test_no_inputs_give_no_outputs():
    assert infer(Line(2), X[:0]).shape == (0, 1)


def test_a_recurrent_encoder_lets_go_of_its_earlier_states():
    states = RecurrentEncoder(3, "GRU", 8)(torch.zeros(5, 64, 3))
    assert states.untyped_storage().nbytes() == states.nbytes
