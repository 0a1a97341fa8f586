import pytest

pytest.register_assert_rewrite("compat.contract")
