import pytest

from cloudvigil.experiments import load_config
from cloudvigil.experiments.config import shipped_configs
from cloudvigil.experiments.jobs import plan

BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)
HUNDRED = list(range(2, 102))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds:", "seds:", "unknown setting 'seds'; did you mean 'seeds'?"),
        ("size:", "sise:", "models.som: unknown setting 'sise'; did you mean 'size'?"),
        ("size: 5", "size: 1", "models.som: size: should be greater than or equal to 2, not 1"),
        ("size: 5", "domains: 0", "models.som: domains: should be"),
        ("size: 5", "seed: 5", "set `seeds` instead"),
        ("size: 5", "size: 5, size: 6", "line 5: the key 'size' appears twice"),
        ("vms:", "vm:", "datasets.fleet: unknown setting 'vm'; did you mean 'vms'?"),
        ("[cpu_hog]", "[cpuhog]", "unknown fault 'cpuhog'; did you mean 'cpu_hog'?"),
        ("[fleet]", "[flet]", "datasets.flet: not defined; did you mean 'fleet'?"),
        ("[som,", "[sum,", "models.sum: not defined; did you mean 'som'?"),
        ("[som,", "[som, som,", "lists a value twice"),
        (
            "main: {",
            "main: {swep: {}, ",
            "experiments.main: unknown setting 'swep'; did you mean 'sweep'?",
        ),
        ("main: {", "main: {sweep: {size: [3]}, ", "'size' is no setting of random"),
        ("main: {", "main: {options: {bufer: 3}, ", "did you mean 'buffer'?"),
        ("main: {", "main: {protocol: os.system, ", "unknown protocol 'os.system'"),
        (
            "main: {",
            f"main: {{sweep: {{a: {HUNDRED}, b: {HUNDRED}, c: {HUNDRED}}}, ",
            "4,000,000 jobs",
        ),
        ("seeds: 2", "seeds: 10000000000", "more than the limit"),
        ("seeds: 2", "seeds: [-1]", "seed: should be greater"),
        ("seeds: 2", "paper: soms", "did you mean 'som'?"),
        ("  main:", '  "=1+1":', "should match pattern"),
        ("seeds: 2", "seeds: [1", "line 2:"),
        ("seeds: 2", "seeds: !!python/name:os.getcwd", "could not determine a constructor"),
        ("seeds: 2", BOMB, "expands to more than"),
        ("seeds: 2", "loop: &a [*a]", "expands to more than"),
    ],
)
def test_a_bad_config_is_one_line_with_file_and_key(cli, config, tmp_path, old, new, message):
    config.write_text(config.read_text().replace(old, new, 1))
    refused = cli("run", config, "--out", "out")
    assert refused.code == 2
    assert refused.err.startswith(f"error: {config}: ")
    assert message in refused.err
    assert refused.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(config, encoding):
    expected = load_config(config)
    config.write_bytes(config.read_text().replace("\n", "\r\n").encode(encoding))
    assert load_config(config) == expected


def test_set_reaches_nested_keys_and_reads_exponents(config):
    sets = ["models.som.epsilon=1e-2", "experiments.main.sweep.window=[1, 2]", "seeds=[7]"]
    jobs = plan(load_config(config, sets))
    assert [(job.model, job.estimator.window, job.seed) for job in jobs] == [
        ("som", 1, 7),
        ("random", 1, 7),
        ("som", 2, 7),
        ("random", 2, 7),
    ]
    assert jobs[0].estimator.epsilon == 0.01


def test_set_changes_one_alias_and_can_switch_an_experiment_off():
    sets = ["experiments.map-size.options.train_share=0.7", "experiments.cost=null"]
    experiments = load_config("smoke/som", sets).experiments
    assert [experiments[e].options["train_share"] for e in ("map-size", "baselines")] == [0.7, 0.6]
    assert "cost" not in experiments


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seeds", "KEY=VALUE"),
        ("models.sum.size=3", "did you mean 'som'"),
        ("seeds.a=1", "no key 'a'"),
    ],
)
def test_a_bad_set_is_named(cli, config, override, message):
    refused = cli("run", config, "--out", "out", "--set", override)
    assert (refused.code, message in refused.err) == (2, True)


@pytest.mark.parametrize("name", shipped_configs())
def test_every_shipped_config_is_valid_by_name(name):
    assert plan(load_config(name))
