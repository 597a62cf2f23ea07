import torch

from cloudvigil.nn import seeded
from cloudvigil.nn.transformer import TransformerEncoder


def test_a_block_equals_torchs_own_layer():
    with seeded(0):
        block = TransformerEncoder(3, 5, width=8, heads=2, layers=1, hidden=16).blocks[0]
        reference = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
        tokens = torch.randn(4, 5, 8)
    attention = reference.self_attn
    attention.in_proj_weight, attention.in_proj_bias = block.project.weight, block.project.bias
    attention.out_proj, reference.linear1, reference.linear2 = block.mix, *block.feed[::2]
    torch.testing.assert_close(block(tokens), reference(tokens))


def test_the_order_of_steps_matters():
    with seeded(0):
        encoder, windows = TransformerEncoder(3, 5), torch.randn(4, 5, 3)
    assert not torch.allclose(encoder(windows), encoder(windows.flip(1)), atol=1e-3)
