import pickle

import pytest

from hamsi.cli.flags import as_option
from hamsi.data.arrays import RowError
from hamsi.errors import Message, Setting


@pytest.mark.parametrize(
    ("setting", "option"),
    [
        (Setting("max_epochs"), "--max-epochs"),
        (Setting("date_format", ""), "--date-format"),
        (Setting("decimal", "','"), "--decimal ','"),
        (Setting("header", "True"), "--header"),
        (Setting("header", "False"), "--no-header"),
        (Setting("n_jobs", "2"), "--threads 2"),
        (Setting("timestamp", ""), "--timestamp-column"),
        (Setting("timestamp", "False"), "--no-timestamp"),
        (Setting("exclude_seen", "False"), "--include-seen"),
    ],
)
def test_a_setting_is_spelled_as_its_option(setting, option):
    assert as_option(setting) == option


def test_a_rows_error_keeps_its_settings_and_leaves_its_data_alone():
    sent = RowError(Message("the cell 'a user=b' is odd; pass ", Setting("user", "")), 3)
    error = pickle.loads(pickle.dumps(sent))
    assert str(error) == "row 3: the cell 'a user=b' is odd; pass user="
    assert error.spelled(as_option) == "row 3: the cell 'a user=b' is odd; pass --user-column"
