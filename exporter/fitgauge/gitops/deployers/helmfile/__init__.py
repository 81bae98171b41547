"""Plain helmfiles. We read them ourselves, since helmfile can't be run safely: a hook or a template runs any program.

`files.py` finds them, `state.py` reads what holds for a whole file, and `releases.py` makes each release Helm's.
"""

from fitgauge.gitops.deployer import Deployer
from fitgauge.gitops.deployers.helmfile.files import recognise

DEPLOYER = Deployer(suffixes=(".yaml", ".yml", ".gotmpl", ".tpl"), recognise=recognise)
