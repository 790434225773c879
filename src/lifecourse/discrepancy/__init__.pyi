from ._anova import Anova as Anova
from ._anova import anova as anova
from ._multifactor import Multifactor as Multifactor
from ._multifactor import multifactor as multifactor
from ._sliding_window import OverTime as OverTime
from ._sliding_window import over_time as over_time
from ._variance import Estimate as Estimate
from ._variance import variance as variance
