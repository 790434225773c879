from ._base import Tree as Tree
from ._discrepancy.estimator import DiscrepancyTree as DiscrepancyTree
from ._discrepancy.estimator import discrepancy as discrepancy
from ._mobility.estimator import mobility as mobility
from ._mobility.result import MobilityTree as MobilityTree
from ._survival.estimator import survival as survival
from ._survival.result import SurvivalTree as SurvivalTree
