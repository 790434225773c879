from ._levenshtein import Levenshtein as Levenshtein
from ._linkage.merge import merge as merge
from ._linkage.review import doubtful as doubtful
from ._linkage.review import summary as summary
from ._neighbors import distance as distance
from ._neighbors import distances as distances
from ._neighbors import nearest as nearest
