/*
 * automaton.c
 *		Matches the plainer regular expressions, exactly as PostgreSQL does.
 *
 * This is Glushkov's automaton.  Each character or class in the pattern is a
 * position, and a state is the set of positions that the last character may
 * have matched, in one word.  A pattern is all ASCII, so the first byte of any
 * other character stands for the whole.
 *
 * PostgreSQL takes the leftmost match, and the longest there.  It then cuts the
 * pattern into segments, before and after each atom that captures, and gives
 * each segment in turn the longest text that lets the rest match.  We first
 * walk the text backwards, and note at each character the positions from which
 * a match can be completed.  A forward walk that keeps to those positions then
 * ends where the longest choice does.
 *
 * Whatever we do not know is refused, and so is every pattern with an error.
 */
#include "exec/expr/automaton.h"
#include "base/codec/utf8.h"

#define MAX_POSITIONS	   63
#define MAX_PATTERN_LENGTH 512
#define MAX_TEXT_LENGTH	   ((size_t) (256 * PM_KB))
#define UNBOUNDED		   (-1)
#define END_OF_PATTERN	   (-1)

typedef uint64_t Positions;

/* Before the first character.  No state has so many positions. */
#define NO_STATE (~(Positions) 0)

/* A part of the pattern. */
typedef struct Fragment
{
	Positions all;
	Positions first;
	Positions last;
	bool	  may_be_empty;
} Fragment;

#define EMPTY_FRAGMENT ((Fragment){.may_be_empty = true})

typedef struct Segment
{
	Fragment fragment;
	bool	 captures;
	int		 group;		  /* that takes all its text; or 0 */
	bool	 is_optional; /* the group takes no part if that is empty */
} Segment;

struct PmRegex
{
	Positions accepting[256]; /* by byte */
	Positions next[MAX_POSITIONS];
	Positions previous[MAX_POSITIONS];
	Fragment  whole;
	bool	  holds_start; /* it begins with ^ */
	bool	  holds_end;
	bool	  depends_on_locale; /* for characters that are not plain ASCII */

	int		ngroups;
	int		nsegments; /* up to the last that is wanted */
	Segment segments[MAX_POSITIONS];

	PmBytes	 text;
	PmBuffer live;		/* for any match in the text */
	PmBuffer live_once; /* for the one that has been found */
};

/* ASCII, and at bit 0, since no text has that byte, all other characters. */
typedef PmUint128 Characters;

#define NOT_ASCII ((Characters) 1)

typedef struct Parser
{
	PmRegex *regex;
	PmBytes	 pattern;
	size_t	 at;
	int		 npositions;
	bool	 ignores_case;
	bool	 is_lazy; /* some quantifier prefers less */
	bool	 has_failed;
} Parser;

typedef struct Quantifier
{
	int least;
	int most;
} Quantifier;

static Fragment parse_alternatives(Parser *parser);

static int
peek(const Parser *parser, size_t ahead)
{
	return parser->has_failed || parser->at + ahead >= parser->pattern.length
			   ? END_OF_PATTERN
			   : parser->pattern.data[parser->at + ahead];
}

static bool
skip(Parser *parser, const char *text)
{
	size_t length = strlen(text);

	for (size_t i = 0; i < length; i++)
		if (peek(parser, i) != text[i])
			return false;
	parser->at += length;
	return true;
}

static void
require(Parser *parser, bool condition)
{
	parser->has_failed |= !condition;
}

static Characters
range(int low, int high)
{
	return (~(Characters) 0 >> (127 - high)) & (~(Characters) 0 << low);
}

static bool
is_among(int character, Characters set)
{
	return character > 0 && character < 128 && (set >> character & 1);
}

#define DIGITS range('0', '9')
#define UPPER  range('A', 'Z')
#define LOWER  range('a', 'z')
#define WORDS  (DIGITS | UPPER | LOWER | range('_', '_'))
#define SPACES (range('\t', '\r') | range(' ', ' '))

/* Returns no characters if the pattern has no such class next. */
static Characters
parse_class(Parser *parser, bool is_in_brackets)
{
	const struct
	{
		const char *name;
		Characters	members;
	} classes[] = {{"\\d", DIGITS},
				   {"\\D", ~DIGITS},
				   {"\\s", SPACES},
				   {"\\S", ~SPACES},
				   {"\\w", WORDS},
				   {"\\W", ~WORDS},
				   {"[:alnum:]", DIGITS | UPPER | LOWER},
				   {"[:alpha:]", UPPER | LOWER},
				   {"[:digit:]", DIGITS},
				   {"[:lower:]", LOWER},
				   {"[:space:]", SPACES},
				   {"[:upper:]", UPPER}};

	for (int i = 0; i < pm_lengthof(classes); i++)
		if ((is_in_brackets || classes[i].name[0] == '\\') &&
			skip(parser, classes[i].name))
		{
			parser->regex->depends_on_locale = true;
			return classes[i].members;
		}
	return 0;
}

/* A character that stands for itself, or one that is escaped. */
static int
parse_character(Parser *parser)
{
	bool is_escaped;
	int	 character;

	if (skip(parser, "\\n"))
		return '\n';
	if (skip(parser, "\\r"))
		return '\r';
	if (skip(parser, "\\t"))
		return '\t';
	is_escaped = skip(parser, "\\");
	character = peek(parser, 0);
	require(parser, is_among(character, is_escaped ? ~(DIGITS | UPPER | LOWER)
												   : ~(Characters) 0));
	parser->at++;
	return parser->has_failed ? ' ' : character;
}

static Characters
in_either_case(const Parser *parser, Characters set)
{
	if (!parser->ignores_case)
		return set;
	return set | (set & UPPER) << ('a' - 'A') | (set & LOWER) >> ('a' - 'A');
}

/* In brackets, a hyphen is plain only at either end. */
static int
parse_bracketed_character(Parser *parser, bool is_first)
{
	int next = peek(parser, 1);

	if (peek(parser, 0) == '[')
		require(parser, next != ':' && next != '.' && next != '=');
	if (peek(parser, 0) == '-')
		require(parser, next == ']' || (is_first && next != '-'));
	return parse_character(parser);
}

static Characters
parse_brackets(Parser *parser)
{
	bool	   is_negated = skip(parser, "^");
	Characters set = 0;

	do
	{
		Characters members = parse_class(parser, true);

		if (members == 0)
		{
			int low = parse_bracketed_character(parser, set == 0);
			int high = peek(parser, 1) != ']' && skip(parser, "-")
						   ? parse_bracketed_character(parser, false)
						   : low;

			require(parser, low <= high);
			members = range(low, high);
		}
		set |= members;
	} while (!parser->has_failed && !skip(parser, "]"));
	set = in_either_case(parser, set);
	return is_negated ? ~set : set;
}

static Fragment
add_position(Parser *parser, Characters set)
{
	Positions position;

	require(parser, parser->npositions < MAX_POSITIONS);
	if (parser->has_failed)
		return EMPTY_FRAGMENT;
	position = (Positions) 1 << parser->npositions++;
	for (int byte = 1; byte < 256; byte++)
		if (is_among(byte, set) || (byte >= 0xc0 && (set & NOT_ASCII)))
			parser->regex->accepting[byte] |= position;
	return (Fragment){position, position, position};
}

static Fragment
parse_atom(Parser *parser)
{
	bool	   is_plain_group = skip(parser, "(?:");
	Characters set;

	if (is_plain_group || skip(parser, "("))
	{
		Fragment inside;

		parser->regex->ngroups += !is_plain_group;
		inside = parse_alternatives(parser);
		require(parser, skip(parser, ")") && inside.all != 0);
		return inside;
	}
	if (skip(parser, "."))
		set = ~(Characters) 0;
	else if (skip(parser, "["))
		set = parse_brackets(parser);
	else if ((set = parse_class(parser, false)) == 0)
	{
		int character;

		require(parser, strchr("*+?{^$", peek(parser, 0)) == NULL);
		character = parse_character(parser);
		set = in_either_case(parser, range(character, character));
	}
	return add_position(parser, set);
}

static int
parse_count(Parser *parser)
{
	int count = 0;

	require(parser, is_among(peek(parser, 0), DIGITS));
	for (; is_among(peek(parser, 0), DIGITS); parser->at++)
	{
		count = 10 * count + peek(parser, 0) - '0';
		require(parser, count <= MAX_POSITIONS);
	}
	return count;
}

static Quantifier
parse_quantifier(Parser *parser)
{
	Quantifier times = {1, 1};

	if (skip(parser, "*"))
		times = (Quantifier){0, UNBOUNDED};
	else if (skip(parser, "+"))
		times.most = UNBOUNDED;
	else if (skip(parser, "?"))
		times.least = 0;
	else if (skip(parser, "{"))
	{
		times.least = times.most = parse_count(parser);
		if (skip(parser, ","))
			times.most =
				peek(parser, 0) == '}' ? UNBOUNDED : parse_count(parser);
		require(parser,
				skip(parser, "}") && (times.most == UNBOUNDED ||
									  times.most >= pm_max(times.least, 1)));
	}
	else
		return times;
	parser->is_lazy |= skip(parser, "?");
	return times;
}

static void
connect(PmRegex *regex, Positions from, Positions to)
{
	for (int i = 0; i < MAX_POSITIONS; i++)
	{
		regex->next[i] |= from >> i & 1 ? to : 0;
		regex->previous[i] |= to >> i & 1 ? from : 0;
	}
}

static Fragment
concatenate(PmRegex *regex, Fragment a, Fragment b)
{
	connect(regex, a.last, b.first);
	return (Fragment){a.all | b.all, a.first | (a.may_be_empty ? b.first : 0),
					  b.last | (b.may_be_empty ? a.last : 0),
					  a.may_be_empty && b.may_be_empty};
}

/* An atom and its quantifier.  The atom is parsed again for each copy of it. */
static Segment
parse_piece(Parser *parser)
{
	PmRegex	  *regex = parser->regex;
	size_t	   start = parser->at;
	int		   groups_before = regex->ngroups;
	bool	   is_group = peek(parser, 0) == '(' && peek(parser, 1) != '?';
	Fragment   atom = parse_atom(parser);
	Quantifier times = parse_quantifier(parser);
	size_t	   end = parser->at;
	Segment	   piece = {EMPTY_FRAGMENT, regex->ngroups > groups_before,
						.is_optional = times.least == 0};
	int		   copies = pm_max(pm_max(times.least, times.most), 1);

	if (is_group && times.most == 1 &&
		!(piece.is_optional && atom.may_be_empty))
		piece.group = groups_before + 1;
	for (int copy = 0; copy < copies && !parser->has_failed; copy++)
	{
		if (copy > 0)
		{
			parser->at = start;
			regex->ngroups = groups_before;
			atom = parse_atom(parser);
		}
		if (copy == copies - 1 && times.most == UNBOUNDED)
			connect(regex, atom.last, atom.first);
		atom.may_be_empty |= copy >= times.least;
		piece.fragment = concatenate(regex, piece.fragment, atom);
	}
	parser->at = end;
	return piece;
}

static void
add_to_segments(PmRegex *regex, Segment piece)
{
	Segment *last = &regex->segments[pm_max(regex->nsegments - 1, 0)];

	if (regex->nsegments == 0 || piece.captures || last->captures)
		regex->segments[regex->nsegments++] = piece;
	else
		last->fragment = concatenate(regex, last->fragment, piece.fragment);
}

static Fragment
parse_branch(Parser *parser, bool is_outermost)
{
	Fragment branch = EMPTY_FRAGMENT;

	for (int next; (next = peek(parser, 0)) != END_OF_PATTERN && next != '|' &&
				   next != ')';)
	{
		Segment piece;

		if (is_outermost && peek(parser, 1) == END_OF_PATTERN &&
			(parser->regex->holds_end = skip(parser, "$")))
			break;
		piece = parse_piece(parser);
		branch = concatenate(parser->regex, branch, piece.fragment);
		if (is_outermost && !parser->has_failed)
			add_to_segments(parser->regex, piece);
	}
	return branch;
}

static Fragment
parse_other_branches(Parser *parser, Fragment all)
{
	while (skip(parser, "|"))
	{
		Fragment branch = parse_branch(parser, false);

		all = (Fragment){all.all | branch.all, all.first | branch.first,
						 all.last | branch.last,
						 all.may_be_empty || branch.may_be_empty};
	}
	return all;
}

static Fragment
parse_alternatives(Parser *parser)
{
	return parse_other_branches(parser, parse_branch(parser, false));
}

static void
parse_pattern(Parser *parser)
{
	PmRegex *regex = parser->regex;

	regex->holds_start = skip(parser, "^");
	regex->whole = parse_branch(parser, true);
	if (peek(parser, 0) == '|')
	{
		require(parser, !regex->holds_start);
		regex->whole = parse_other_branches(parser, regex->whole);
		regex->nsegments = 0;
	}
	require(parser, parser->at == parser->pattern.length);
}

/* Keeps the segments that tell these groups.  Returns false if some cannot. */
static bool
choose_segments(PmRegex *regex, uint32_t groups)
{
	int needed = 0;

	for (int group = 1; group <= pm_min(regex->ngroups, PM_REGEX_GROUPS - 1);
		 group++)
	{
		if (!(groups >> group & 1))
			continue;
		do
			if (needed == regex->nsegments)
				return false;
		while (regex->segments[needed++].group != group);
	}
	regex->nsegments = needed;
	return true;
}

PmRegex *
pm_regex_compile(PmArena *arena, PmBytes pattern, bool ignores_case,
				 uint32_t groups)
{
	PmRegex *regex = pm_new(arena, PmRegex);
	Parser	 parser = {regex, pattern, .ignores_case = ignores_case,
					   .has_failed = pattern.length > MAX_PATTERN_LENGTH};

	regex->depends_on_locale = ignores_case;
	regex->live = regex->live_once = pm_buffer(arena);
	parse_pattern(&parser);
	if (!parser.has_failed && !(parser.is_lazy && groups != 0) &&
		choose_segments(regex, groups))
		return regex;
	pm_free(regex);
	return NULL;
}

int
pm_regex_count_groups(const PmRegex *regex)
{
	return regex->ngroups;
}

/* The four separators from 0x1c on are spaces to ICU, but not to libc. */
bool
pm_regex_takes(const PmRegex *regex, PmBytes text)
{
	uint8_t doubts = 0;

	for (size_t i = 0; regex->depends_on_locale && i < text.length; i++)
		doubts |=
			(text.data[i] >= 0x80) | ((uint8_t) (text.data[i] - 0x1c) < 4);
	return !doubts && text.length <= MAX_TEXT_LENGTH;
}

/* Where some positions lead.  A state seldom has more than two or three. */
static inline Positions
follow(const Positions *links, Positions state)
{
	Positions reach = 0;

	for (; state != 0; state &= state - 1)
		reach |= links[__builtin_ctzll(state)];
	return reach;
}

/* Most characters leave the state as it is, and so take no more than a test. */
bool
pm_regex_matches(const PmRegex *regex, PmBytes text)
{
	Positions restart = regex->holds_start ? 0 : regex->whole.first;
	Positions early_ends = regex->holds_end ? 0 : regex->whole.last;
	Positions reach = regex->whole.first;
	Positions state = NO_STATE;

	if (regex->whole.may_be_empty &&
		(text.length == 0 || !regex->holds_start || !regex->holds_end))
		return true;
	for (size_t at = 0; at < text.length; at++)
	{
		Positions now = reach & regex->accepting[text.data[at]];

		if (pm_likely(now == state) || pm_utf8_continues(text.data[at]))
			continue;
		state = now;
		reach = follow(regex->next, state) | restart;
		if ((state & early_ends) != 0 || (state | restart) == 0)
			break;
	}
	return text.length > 0 && (state & regex->whole.last) != 0;
}

/*
 * Notes for each byte from "start" on the positions from which a match can be
 * completed: at "end", or with "ends_anywhere" also before it.
 */
static const Positions *
walk_backwards(const PmRegex *regex, size_t start, size_t end,
			   bool ends_anywhere, PmBuffer *room)
{
	const uint8_t *text = regex->text.data;
	Positions *restrict live = pm_room(room, end, sizeof(Positions));
	Positions restart = ends_anywhere ? regex->whole.last : 0;
	Positions reach = regex->whole.last;
	Positions state = NO_STATE;

	for (size_t at = end; at-- > start;)
	{
		live[at] = reach & regex->accepting[text[at]];
		if (pm_likely(live[at] == state) || pm_utf8_continues(text[at]))
			continue;
		state = live[at];
		reach = follow(regex->previous, state) | restart;
	}
	return live;
}

/* The end of a fragment's longest text from "at" that lets the rest match. */
static size_t
walk_forwards(const PmRegex *regex, const Fragment *fragment,
			  const Positions *live, size_t at, size_t end)
{
	Positions reach = fragment->first;
	Positions state = 0;

	for (; at < end; at++)
	{
		Positions now = reach & live[at];

		if (now == 0 && !pm_utf8_continues(regex->text.data[at]))
			break;
		if (pm_likely(now == state || now == 0))
			continue;
		state = now;
		reach = follow(regex->next, state) & fragment->all;
	}
	return at;
}

void
pm_regex_begin(PmRegex *regex, PmBytes text)
{
	regex->text = text;
	walk_backwards(regex, 0, text.length, !regex->holds_end, &regex->live);
}

static void
set_group(PmRegexMatch *match, int group, size_t start, size_t end)
{
	match->groups[group] = (PmSpan){(uint32_t) start, (uint32_t) (end - start)};
	match->found |= 1U << group;
}

static void
find_groups(PmRegex *regex, size_t at, size_t end, PmRegexMatch *match)
{
	const Positions *live =
		regex->holds_end
			? (const Positions *) regex->live.data
			: walk_backwards(regex, at, end, false, &regex->live_once);

	for (const Segment *segment = regex->segments;
		 segment < regex->segments + regex->nsegments; segment++)
	{
		size_t start = at;

		at = walk_forwards(regex, &segment->fragment, live, start, end);
		if (segment->group > 0 && (at > start || !segment->is_optional))
			set_group(match, segment->group, start, at);
	}
}

static inline bool
starts_match(const PmRegex *regex, size_t at)
{
	if (at == regex->text.length)
		return regex->whole.may_be_empty;
	return (((const Positions *) regex->live.data)[at] & regex->whole.first) !=
			   0 ||
		   (regex->whole.may_be_empty && !regex->holds_end &&
			!pm_utf8_continues(regex->text.data[at]));
}

bool
pm_regex_find(PmRegex *regex, size_t from, PmRegexMatch *match)
{
	size_t last = regex->holds_start ? 0 : regex->text.length;
	size_t end = regex->text.length;

	while (from <= last && !starts_match(regex, from))
		from++;
	if (from > last)
		return false;
	if (!regex->holds_end)
		end = walk_forwards(regex, &regex->whole,
							(const Positions *) regex->live.data, from, end);
	match->found = 0;
	set_group(match, 0, from, end);
	if (regex->nsegments > 0)
		find_groups(regex, from, end, match);
	return true;
}
