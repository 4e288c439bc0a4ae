"""A use of everything that a plan can import. `<n>`, `<f>`, `<t>` and `<l>` take seeded values."""

VALUES = {
    "n": ["0", "1", "2", "3", "7", "12", "-4"],
    "f": ["0.1", "0.5", "2.675", "-1.5", "1e20", "float('inf')", "float('nan')", "3"],
    "t": ["''", "'a b'", "'Row {i}, é\\n  x'", "'नमस्ते\\x1c_2'", "'a,\"b,c\"\\r\\n1,2'", "'[:alpha:] 10 ab'"],
    "l": ["[]", "[3]", "[2, 7, 2, 1]", "[0.5, 1.25, 4]", "[1, 0, 1]"],
    "p": [
        *(r"r'\w+'", r"r'\b\w'", r"r'[^\W\d]+'", r"r'\s'", r"r'[\S]+'", r"r'\W'", "'{i}'", "'w{e<=1}'", "'b{1,2}'"),
        *("'[[:alpha:]]'", "'(a)|(b)'", "'(?i)ROW'", "'(?x) a  # [ {i} \\n'", "'a{,2}'", "'('"),
    ],
    "d": ["datetime.date(2024, 2, 29)", "datetime.datetime(2025, 3, 30, 2, 30, 0, 5)"],
    "j": ["{True: 3, None: 1.5, 2: (1, 2)}", "[float('nan'), 'é']", "{'b': 1, 'a': [None]}", "{1, 2}", "b'x'"],
}
_ONE = "acos asin atan cbrt ceil cos degrees exp fabs floor isfinite isinf isnan log log10 log1p log2 modf radians sin"
_SPREADS = "fmean geometric_mean harmonic_mean mean median median_high median_low mode multimode pstdev pvariance"
_COMPARING = "add sub mul truediv floordiv mod pow or_ and_ xor lshift rshift eq ne lt le gt ge"
_FLAGS = "A ASCII I IGNORECASE M MULTILINE S DOTALL X VERBOSE U UNICODE"
_ROUNDINGS = "CEILING DOWN FLOOR HALF_DOWN HALF_EVEN HALF_UP UP"
_LETTERS = "ascii_letters ascii_lowercase ascii_uppercase digits hexdigits punctuation whitespace"
_DAYS = "MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY"

USES = [
    *(f"math.{name}(<f>)" for name in f"{_ONE} sqrt tan tanh trunc".split()),
    *(f"math.{name}(<f>, <f>)" for name in ["atan2", "copysign", "fmod", "hypot", "isclose", "pow"]),
    *(f"math.{name}(<n>, <n>)" for name in ["comb", "gcd", "lcm", "perm"]),
    *("math.factorial(<n>)", "math.isqrt(<n>)", "math.fsum(<l>)", "math.prod(<l>)", "math.dist(<l>, <l>)"),
    "math.e, math.inf, math.nan, math.pi, math.tau",
    *(f"statistics.{name}(<l>)" for name in f"{_SPREADS} quantiles stdev variance".split()),
    *("statistics.correlation(<l>, <l>)", "isinstance(ValueError(), statistics.StatisticsError)"),
    *(f"operator.{name}(<n>, <n>)" for name in _COMPARING.split()),
    *("operator.is_(<l>, None)", "operator.is_not(None, None)", "operator.neg(<f>)", "operator.not_(<t>)"),
    *("operator.contains(<l>, <n>)", "operator.getitem(<l>, <n>)", "operator.itemgetter(0, -1)(<l>)"),
    "operator.attrgetter('year', 'day')(<d>)",
    *(f"re.{name}(<p>, <t>)" for name in ["findall", "split"]),
    *(f"[m and m.span() for m in [re.{name}(<p>, <t>)]]" for name in ["search", "match", "fullmatch"]),
    *("[m.groups() for m in re.finditer(<p>, <t>)]", "re.sub(<p>, '-', <t>)", r"re.subn(<p>, r'(\g<0>)', <t>)"),
    *(f"re.{flag} + 0, re.compile(<p>, re.{flag}).findall(<t>)" for flag in _FLAGS.split()),
    *("re.escape(<t>)", "isinstance(ValueError(), re.error)"),
    *("json.dumps(<j>)", "json.dumps(<j>, default=repr, indent=<n>)", "json.dumps(<j>, allow_nan=False)"),
    *("json.dumps([<d>, decimal.Decimal('1.10')], default=str)", "json.loads(<t>)", "json.loads(b'[NaN, 1.10]')"),
    "isinstance(ValueError(), json.JSONDecodeError)",
    *("collections.Counter(<t>).most_common(2)", "collections.OrderedDict(a=<n>)", "collections.deque(<l>, 2)"),
    "dict(collections.defaultdict(list, a=<l>).copy())",
    *(f"list(itertools.{name}(<l>, 2))" for name in ["combinations", "combinations_with_replacement", "permutations"]),
    *(f"list(itertools.{name}(<l>, <l>))" for name in ["chain", "compress", "product", "zip_longest"]),
    *(f"list(itertools.{name}(lambda x: x > 1, <l>))" for name in ["dropwhile", "filterfalse", "takewhile"]),
    *(f"list(itertools.{name}(<l>))" for name in ["accumulate", "pairwise"]),
    *(f"list(itertools.islice(itertools.{use}, 5))" for use in ["count(<n>, <n>)", "cycle(<l>)", "repeat(<t>)"]),
    *("[(k, list(g)) for k, g in itertools.groupby(<l>)]", "list(itertools.starmap(max, [(<n>, <n>)]))"),
    "list(itertools.batched(<l>, <n>))",
    *("functools.reduce(lambda a, b: a - b, <l>)", "functools.partial(round, ndigits=<n>)(<f>)"),
    "sorted(<l>, key=functools.cmp_to_key(lambda a, b: b - a))",
    *(f"decimal.Decimal('2.665').quantize(decimal.Decimal('0.01'), decimal.ROUND_{how})" for how in _ROUNDINGS.split()),
    *("decimal.Decimal(<f>) == <f>", "isinstance(ValueError(), decimal.InvalidOperation)"),
    *(f"string.{name}" for name in _LETTERS.split()),
    *("string.capwords(<t>)", "string.Template('$a ${b}').safe_substitute(a=<t>)"),
    *(f"textwrap.{name}(<t>, 6)" for name in ["fill", "shorten", "wrap"]),
    *("textwrap.dedent(<t>)", "textwrap.indent(<t>, '> ')"),
    *(f"urllib.parse.{name}(<t>)" for name in ["quote", "quote_plus", "unquote", "unquote_plus"]),
    *(f"urllib.parse.{name}('//a/b?c=1&c=2#d')" for name in ["urlparse", "urlsplit", "parse_qs", "parse_qsl"]),
    *("urllib.parse.urljoin('http://a/b/', <t>)", "urllib.parse.urlunparse('abcdef')"),
    "urllib.parse.urlencode({'a': <l>, 'b': <t>}, doseq=True)",
    *("<d> + datetime.timedelta(days=<n>)", "<d>.isocalendar(), <d>.strftime('%a %j')", "<d> < <d>", "<d> == <t>"),
    *("datetime.date.fromisoformat(str(<d>))", "datetime.datetime.fromisoformat(' 2025-01-02')"),
    *("datetime.datetime.fromtimestamp(<n>, datetime.UTC)", "datetime.datetime.strptime(<t>, '%d')"),
    *("datetime.datetime.combine(<d>, datetime.time(<n>))", "datetime.datetime.min, datetime.datetime.max"),
    "datetime.datetime(2025, 7, 1, tzinfo=zoneinfo.ZoneInfo('Europe/Oslo')).astimezone(datetime.timezone.utc)",
    *("datetime.datetime.utcfromtimestamp(<n>)", "datetime.datetime.now() == datetime.datetime.now(datetime.UTC)"),
    "datetime.datetime.today().tzinfo, datetime.datetime.utcnow().tzinfo",
    *(f"calendar.{name}(2024, <n>)" for name in ["leapdays", "monthcalendar", "monthrange"]),
    *("calendar.isleap(<n>)", "calendar.weekday(2025, <n>, <n>)", "calendar.timegm((2025, <n>, 1, 0, 0, 0))"),
    *(f"calendar.{name}[<n>]" for name in ["day_abbr", "day_name", "month_abbr", "month_name"]),
    *(f"calendar.{name} + 0" for name in _DAYS.split()),
    *(f"[copy.{name}(x)[0] is x[0] for x in [[<l>]]]" for name in ["copy", "deepcopy"]),
    *("list(csv.reader(io.StringIO(<t>)))", "[(r.fieldnames, list(r)) for r in [csv.DictReader(<t>.splitlines())]]"),
    *(
        f"[(csv.writer(b, quoting=csv.QUOTE_{how}).writerows([[<t>, <n>]]), b.getvalue()) for b in [io.StringIO()]]"
        for how in ["ALL", "MINIMAL", "NONE", "NONNUMERIC"]
    ),
    "[(csv.DictWriter(b, ['a']).writerow({'a': <t>}), b.getvalue()) for b in [io.StringIO()]]",
    "isinstance(ValueError(), csv.Error)",
    *(f"base64.{kind}b64decode(base64.{kind}b64encode(<t>.encode())).decode()" for kind in ["", "urlsafe_"]),
]
