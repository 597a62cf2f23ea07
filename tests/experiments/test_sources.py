import numpy as np
import pytest

from cloudvigil.core.errors import InputError, MissingDataError
from cloudvigil.experiments.sources import make_source

ONE = "001_NAB_id_1_Facility_tr_2_1st_3"
TWO = "002_SMD_id_1_Facility_tr_1_1st_2"


def read(**settings):
    source = make_source(settings)
    source.checksum(None)
    return source.load(0, source.read_files(None))


def test_tsb_ad_takes_the_split_from_the_name_and_pads_narrower_series(tmp_path):
    (tmp_path / f"{ONE}.csv").write_text("Data,Label\n1,0\n2,0\n3,1\n")
    (tmp_path / f"{TWO}.csv").write_text("cpu,type,Label\n4,5,0\n6,7,1\n")
    data = read(source="tsb-ad", path=tmp_path)
    assert (data.entities, data.metrics) == ((ONE, TWO), ("m1", "m2"))
    assert data["split"].tolist() == ["train", "train", "test", "train", "test"]
    assert data["label"].tolist() == [0, 0, 1, 0, 1]
    np.testing.assert_array_equal(data["m2"], [np.nan] * 3 + [5, 7])
    assert read(source="tsb-ad", path=tmp_path, files="*_SMD_*").metrics == ("cpu", "type")
    with pytest.raises(MissingDataError, match="no folder with files named"):
        read(source="tsb-ad", path=tmp_path, files="*_MSL_*")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("mine", "Data,Label\n1,0\n", "no training length"),
        (ONE, "Data,Label\n1,0\n2,1\n", "2 cannot be its training length"),
        (ONE, "Data,Flag\n1,0\n2,0\n3,1\n", "then the column `Label`"),
        (ONE, "Data,Label\nhigh,0\n", "cannot read"),
    ],
)
def test_a_bad_tsb_ad_file_is_named(tmp_path, name, text, message):
    (tmp_path / f"{name}.csv").write_text(text)
    with pytest.raises(InputError, match=message) as caught:
        read(source="tsb-ad", path=tmp_path)
    assert name in str(caught.value)


def test_a_file_names_its_label_and_split_columns_which_are_no_features(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("time,cpu,Is Down,fold,label\n1,5,0,train,x\n2,6,1,test,y\n")
    data = read(source="file", path=path, label="Is Down", split="fold")
    assert (data.metrics, data.categories) == (("cpu",), {})
    assert (data["label"].tolist(), data["split"].tolist()) == ([0, 1], ["train", "test"])
    with pytest.raises(InputError, match="Is Dwn"):
        read(source="file", path=path, label="Is Dwn")
