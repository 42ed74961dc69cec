"""A custom model's traceback starts at the user's line."""

import pytest
from support import demo, write

import tarsbench
from tarsbench.plugins.reference import users_traceback

SCRIPT = """
class Failing:
    def fit(self, ratings):
        try:
            return {}["missing key"]
        except KeyError as error:
            raise ValueError("failed in fit") from error
    def predict(self, queries): ...
"""


def format_fit_error(filename, namespace):
    exec(compile(SCRIPT, filename, "exec"), namespace)
    with pytest.raises(ValueError) as raised:
        tarsbench.create_model(namespace["Failing"]).fit(demo(500))
    raised.value.__traceback__ = raised.tb.tb_next  # without this function's frame
    return users_traceback(raised.value)


def test_traceback_restores_filename_of_pickled_class():
    """cloudpickle 3.1.3 replaces the code's filename, and keeps `__file__` among its globals."""
    path = write("script.py", SCRIPT).absolute()
    text = format_fit_error("<dynamic-code>", {"__name__": "__main__", "__file__": str(path)})
    assert text.count("File ") == text.count(f'File "{path}"') == 2
    assert 'return {}["missing key"]' in text and 'raise ValueError("failed in fit")' in text


@pytest.mark.parametrize("filename", ["<dynamic-code>", "<stdin>", "<string>"])
def test_traceback_omits_internal_frames_for_class_without_file(filename):
    text = format_fit_error(filename, {"__name__": "__main__"})
    assert text.count("File ") == text.count(f'File "{filename}"') == 2
