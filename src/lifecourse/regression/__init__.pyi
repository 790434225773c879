from ._linear import Linear as Linear
from ._linear import linear as linear
from ._logit import Logit as Logit
from ._logit import logit as logit
