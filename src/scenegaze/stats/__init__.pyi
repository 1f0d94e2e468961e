from .anova import Anova as Anova
from .anova import mixed_anova as mixed_anova
from .anova import repeated_anova as repeated_anova
from .correlation import semipartial as semipartial
from .paired import ln_bayes_factor as ln_bayes_factor
from .paired import median_interval as median_interval
from .paired import paired_t as paired_t
from .signed_rank import wilcoxon as wilcoxon
