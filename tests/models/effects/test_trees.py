import subprocess
import sys

import numpy as np

from causecast_models.effects.learning.boosting import boost_regression

AS_ON_MACOS = """
import sys
import numpy as np
from causecast_models.effects.learning import boosting, trees

trees.IN_HELPER_PROCESS = True
x = np.random.default_rng(0).normal(size=(500, 2))
print(boosting.boost_regression(x, x[:, 0] ** 2, np.ones(500)).predict(x[:1])[0])
assert "lightgbm" not in sys.modules
"""


def test_lightgbm_can_stay_out_of_the_process_and_give_the_same_answer():
    x = np.random.default_rng(0).normal(size=(500, 2))
    model = boost_regression(x, x[:, 0] ** 2, np.ones(500))
    assert model.trees
    printed = subprocess.check_output([sys.executable, "-c", AS_ON_MACOS])
    assert float(printed) == model.predict(x[:1])[0]
