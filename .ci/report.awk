# Condenses the output of `go test -v`: a line for each package that passed, the output of one that
# failed without what its passing tests logged, and each skipped test with its reason. It exits with 1 if
# a test was skipped, unless the reason matches the variable `excuse`.

function show(i) {
	for (i = 1; i <= lines; i++) if (!(author[i] in fine)) print line[i]
}

/^=== (RUN|CONT|NAME|PAUSE) / { test = $3; next }
/^ *--- PASS: / { passed++; fine[$3]; next }

/^ *--- SKIP: / {
	skipped++
	fine[$3]
	excused = excuse != "" && said[$3] ~ excuse
	unexcused += !excused
	printf "%s %s\n%s", excused ? "skipped:" : "SKIPPED, but it must run here:", $3, said[$3]
	next
}

/^(ok  |FAIL|\?   )\t/ {
	if ($1 == "FAIL") show()
	if ($1 != "?") print
	fflush()
	lines = 0
	split("", fine)
	split("", said)
	next
}

/^ *--- FAIL: / { failed++ }

{
	line[++lines] = $0
	author[lines] = /^    / && !/^ *--- / ? test : ""
	if (/^    /) said[test] = $0 "\n"
}

END {
	show()
	printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
	exit unexcused > 0
}
