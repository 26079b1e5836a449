"""AutoTVM with tunedb in place of a log file.

Each function takes a server's address or a `tunedb.Client`, and `Client`'s keywords.
"""

from ._records import ApplyHistoryBest, history, log_to_tunedb
from ._skip import skip_measured
from ._suggest import suggest_first

__all__ = ["ApplyHistoryBest", "history", "log_to_tunedb", "skip_measured", "suggest_first"]
