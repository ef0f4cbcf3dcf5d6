"""Every limit on what a caller may send. docs/http.md lists them for users."""

# Room for a spec with the most edges, between names of thirty characters.
BODY_BYTES = 48 * 2**20
BODY_CONTAINERS = 1_000_000
# Each item of a permutation counts as one.
PARAMETERS = 20_000
GROUPS = 20_000
GROUP_MEMBERS = 100_000
LAYOUT_ROWS = 40_000
LAYOUT_COLUMNS = 500
LAYOUT_FIELDS = 2_000_000
LAYOUT_FIELD_CHARACTERS = 32_767
TABLE_OPTIONS_BYTES = 2**20
LISTED_VALUES = 10_000
PERMUTED_ITEMS = 1_000
# Those on which one parameter depends, through its `when` and theirs.
CONDITION_PARAMETERS = 100
# In all the different conditions together, with those that they inherit.
CONDITION_VALUES = 200_000
OBJECTIVES = 4
TASKS = 100
TASK_FEATURES = 100
CONSTRAINTS = 1_000
COEFFICIENTS = 100_000
EXPRESSION_CHARACTERS = 10_000
EXPRESSION_DEPTH = 32
# Of one expression, and of all those that are not alike.
EXPRESSION_TERMS = 2_000
ALL_EXPRESSION_TERMS = 50_000
ALL_EXPRESSION_CHARACTERS = 200_000
# The `max_changes` constraints that have `costs`.
CHANGE_BUDGETS = 16
# Each has a model of its own.
CONSTRAINED_METRICS = 16
# Every trial in a reply spells its configuration out, so this bounds the reply to an ask.
CONFIGURATION_BYTES = 2 * 2**20
EDGES = 400_000
TRIALS_PER_ASK = 256
TRIALS_PER_IMPORT = 10_000
RESULTS_PER_TELL = 10_000
# Of one trial, which keeps them all.
CORRECTIONS = 100
TRIALS_PER_STUDY = 100_000
UNANSWERED_ASKS = 1_000
# Of each kind: plans, insights and predictions.
UNANSWERED_QUESTIONS = 100
# Each of a plan's stages spells its configuration out.
STAGES = 30
# Every reply with the trial lists them all.
REPORTS_PER_TRIAL = 1_000
REPORT_METRICS = 100
REPORT_BYTES = 8 * 2**10
METRICS = 10_000
PARTS = 20_000
# The parts that `each` names, in all constraints together.
GUARDS = 32 * PARTS
# Of one result, in all the parts that are told by metric.
PART_METRICS = 200_000
METADATA_BYTES = 64 * 2**10
METADATA_DEPTH = 16
NAME_CHARACTERS = 1_024
LABEL_CHARACTERS = 256
MESSAGE_CHARACTERS = 65_536
PAGE_ITEMS = 1_000
# A page ends early, with a cursor, after the item that takes it past this.
PAGE_BYTES = 16 * 2**20
WAIT_SECONDS = 120
LEASE_SECONDS = 366 * 24 * 3600
# Beyond this, a float64 can no longer tell neighbouring integers apart.
EXACT_INTEGER = 2**53
