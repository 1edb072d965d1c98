"""Sizes that decide how fast the solver is, each with its reason. None changes a promised digit."""

from pdreg.fast_paths import FastPath

# Batches of rows.

# A batch this large stays in cache. With shorter ones, threads wait for Python's lock.
BATCH_ROWS = 40_000
BATCH_NUMBERS = 420_000
SHORTEST_BATCH = 2_000  # on fewer rows, calls cost more than cache misses

# Threads.

# By rows. On few, neither a progress bar nor control of threads is worth setting up.
MANAGED_PASS = FastPath("managed pass", least=SHORTEST_BATCH + 1)
# By numbers read. On fewer, starting threads costs what they save.
THREADS = FastPath("threads", least=2_800_000)
RUN_NUMBERS = 1_400_000
MOST_RUNS = 16  # each has a summary of its own to fill and merge
READ_PER_SUMMARY_NUMBER = 8  # a run must read this many times what it returns
WIDEST_THREADED = 256  # columns; beyond, BLAS's own threads do as well
# By columns. BLAS's threads save less than they cost to wake, and stall if a core is busy.
ONE_BLAS_THREAD = FastPath("one BLAS thread", most=64)
# By the numbers in the design. A search is then many small products, which threads only delay.
SMALL_STEPS = FastPath("one BLAS thread for small steps", most=2_800_000)

# A factor kept as one code per row costs per row and not per level, but takes more calls.

CODED_FACTORS = FastPath("coded factors", least=41)  # by columns
CODED_ON_MANY_ROWS = FastPath("coded factors on many rows", least=4_001)  # by rows
FEWEST_CODED_ON_MANY_ROWS = 9  # columns
CODED_IN_QR = FastPath("coded dummies in QR", least=5)  # by columns
CODED_IN_REFINEMENT = FastPath("coded dummies in refinement", least=33)  # by columns
# By columns. One factor's dummies have diagonal cross-products, which need no elimination.
DIAGONAL_FIRST = FastPath("diagonal first", least=101)
# By columns. On fewer, QR costs about what it would to look for aliased columns first.
ALIASING_WITHOUT_QR = FastPath("aliasing without QR", least=8)
# By columns for each row. The rows themselves are then smaller than their cross-products.
ROWS_AS_ROOT = FastPath("rows as their own root", least=1.5)

# By rows of leverage 1 for each column. A product for each row then costs less than a refit.
ISOLATION = FastPath("isolated rows", most=0.2)

# Care, by rows. Few rows are solved to the last digit, because there that costs a millisecond.
# These two stop once the promised digits are reached.

PROMISED_DIGITS = FastPath("promised digits", least=1_000)
DIGITS_OF_THE_ERROR = FastPath("digits of the standard error", least=100_000)

# Kernels.

# By rows. OpenBLAS's kernels for AVX-512 multiply small matrices without copying them, which halves
# the time. With its others, pieces cost a quarter more.
PRODUCTS_IN_PIECES = FastPath("products in pieces", least=3_000)
KERNELS_FOR_SMALL_MATRICES = frozenset({"SkylakeX", "Cooperlake", "SapphireRapids"})
PIECE_HEIGHT, PIECE_LENGTH = 8, 512
WIDEST_IN_PIECES = 64
# By rows. BLAS packs matrices in tiles, so a few long columns are quicker one by one.
PRODUCTS_BY_VECTOR = FastPath("products by vector", least=6_000)
BLAS_TILE = 4
WIDEST_BY_VECTOR = 15
# By rows. Multiplying a triangle in panels skips a third of the arithmetic.
TRIANGLE_IN_PANELS = FastPath("triangle in panels", least=4_001)
PANELS = 4
# By order. scipy's LAPACK costs less to call than numpy's. But each has a pool of threads that
# stalls the other's, so it gets only matrices too small to be threaded.
DIRECT_LAPACK = FastPath("direct LAPACK", most=48)
# By order. Once woken, BLAS's threads spin for a while, and take a core from the next pass.
UNTHREADED_CHOLESKY = FastPath("unthreaded Cholesky", least=49, most=WIDEST_THREADED)
# By the whitener's numbers. Copying a small one takes fewer calls than sparing the copy.
COPY_WHITENER = FastPath("copy the whitener", most=10_000)
# By rows per column. Only scipy has the recursive QR, which is the faster by far on tall matrices.
RECURSIVE_QR = FastPath("recursive QR", least=4)
# By the columns beyond a square. One product with the square's Q is quicker than its reflections.
QR_OF_LEADING = FastPath("QR of the leading square", least=200)
QR_PANEL_NARROW, QR_PANEL_WIDE = 4, 32
GRAM_SCHMIDT_PANEL = 64
MOST_PENDING_QR_ROWS = 4_000  # triangles of batches are merged once they are this tall together

# By its cost over the dense product's. The two costs are in BLAS's multiplications.
SPARSE_PRODUCT = FastPath("sparse product", most=1)
COST_OF_SCAN = 40  # to see whether an entry is 0
COST_OF_SPARSE_ENTRY = 20  # to multiply one that is not

# Parts of the rows.

WINDOW_ROWS_PER_LABEL = 8_000  # rows are sorted by label in windows, which stay in cache
# By labels. Sorting a batch once it is built is quicker than fetching each label's scattered rows.
SORTED_BATCHES = FastPath("sorted batches", most=32)
# By labels times models. So is applying every label's coefficients to every row.
ALL_LABELS_AT_ONCE = FastPath("all labels at once", most=20)
# By columns. The products of pairs of columns are shared among the draws of a bootstrap.
SHARED_PRODUCTS = FastPath("shared products", most=32)
STACK_ROWS = 50_000  # the rows of one stack of groups, which stay in cache
REFINED_STACK_ROWS = 25_000  # refinement cuts each number in four
# By rows. With fewer there is about one stack, and nothing to share out.
THREADED_STACKS = FastPath("threaded stacks", least=2 * STACK_ROWS)
STACK_PADDING = 1.25  # a stack's longest group is at most about this many times its shortest

# Each cluster's cross-products cost a call and an addition, which so many of its rows repay.
ROWS_PER_CLUSTER = 64
# In numbers: the most that one thread sets aside while it waits for them.
LARGEST_CLUSTER_TABLE = 1 << 23
STACKED_ROOT_ROWS = 700  # of a stack of clusters' roots: the products of two stay in cache

# Robust errors beside a large factor.

# By levels. Keeping them sparse in whitened coordinates takes more calls, and spares their cube.
BORDERED = FastPath("sparse levels with a border", least=200)
SCORES_AT_ONCE = 1 << 22  # numbers: clusters' scores are written out in parts of this size
# By a cluster's levels for each whitened coordinate. Beyond, its pairs of levels cost the more.
SCORES_WHITENED_FIRST = FastPath("scores whitened first", least=1)

# Absorbed factors.

# By pairs of levels for each row. Filling a whole table takes no sorting, and BLAS multiplies it.
DENSE_PAIRS = FastPath("dense table of pairs of levels", most=2)
FREE_CELLS = 5_000  # so many cost less than the calls that make a sparse table
# By the share of rows that repeat the pair before them. Merging those shortens every step.
MERGED_PAIRS = FastPath("merged pairs of levels", least=0.05)
# At any size. Well mixed levels all meet within a few steps, and then no graph need be built.
SPREAD_FIRST = FastPath("spread from one level")
SPREADING_STEPS = 2
# By a factor's levels. Its blocks of the reduced matrix then cost about two steps to form.
THIN_BLOCKS = FastPath("thin blocks", most=32)
# At any size. Forming the reduced matrix can cost fifty steps, and well mixed levels need a dozen.
GRADIENTS_ON_TABLES = FastPath("gradients on the tables")
QUICK_GAIN = 0.2  # the share of the error that each of those steps may leave
STEPS_OF_GRACE = 2
# By the steps that cost as much as a factorisation. Fewer would seldom converge.
GRADIENTS_BEFORE_FACTORING = FastPath("gradients before factoring", least=100)
FACTORING_PER_STEP = 4  # its multiplications that take as long as one entry does in a step
HUB_NEIGHBOURS = 10  # times the root of the number of levels
MOST_REDUCED_ENTRIES = 100_000_000  # of that matrix or of its factor: about 1 GB
SAMPLED_LEVELS = 200  # from which its entries are estimated
