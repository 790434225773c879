from ._study import Study as Study
from ._study import study as study
