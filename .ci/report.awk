# Condenses the output of `go test -v`: a line for each package that passed, all the output of one
# that failed, and each skipped test with its reason. It exits with 1 if a test was skipped, unless
# the reason matches the variable `excuse`.

/^=== (RUN|CONT|NAME|PAUSE) / { test = $3; next }
/^ *--- PASS: / { passed++; next }

/^ *--- SKIP: / {
	skipped++
	excused = excuse != "" && said[$3] ~ excuse
	unexcused += !excused
	printf "%s %s\n%s", excused ? "skipped:" : "SKIPPED, but it must run here:", $3, said[$3]
	next
}

/^(ok  |FAIL|\?   )\t/ {
	if ($1 == "FAIL") printf "%s", output
	if ($1 != "?") print
	fflush()
	output = ""
	split("", said)
	next
}

/^ *--- FAIL: / { failed++ }

{
	output = output $0 "\n"
	if (/^    /) said[test] = $0 "\n"
}

END {
	printf "%s%d passed, %d failed, %d skipped\n", output, passed, failed, skipped
	exit unexcused > 0
}
