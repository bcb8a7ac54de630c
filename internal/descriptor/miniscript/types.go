package miniscript

import (
	"cmp"
	"errors"
	"fmt"
)

// base says how an expression uses the stack.
type base byte

const (
	baseB base = 'B' // leaves true or false
	baseV base = 'V' // leaves nothing, and aborts on failure
	baseK base = 'K' // leaves a key that is still to be checked
	baseW base = 'W' // a B that works beneath the top element
)

// typ is the type of an expression. The properties keep BIP 379's letters, so
// that the rules below can be compared with its tables.
//
// Malleability and mixed timelocks have no property: either spoils every
// enclosing expression, so the rule that finds one returns an error at once.
// With an error, a rule's type means nothing.
type typ struct {
	base base

	z bool // consumes no stack element
	o bool // consumes exactly one
	n bool // its top input is never zero when it is satisfied
	d bool // can be made false without a secret
	u bool // leaves exactly 1 for true

	s bool // satisfying it takes a signature
	f bool // making it false takes a signature, or cannot be done
	e bool // there is exactly one way to make it false without a signature

	locks locks
}

// locks is the set of timelock kinds within an expression.
type locks uint8

const (
	afterHeight locks = 1 << iota
	afterTime
	olderHeight
	olderTime
)

var (
	typeFalse    = typ{base: baseB, z: true, d: true, u: true, s: true, e: true}
	typeTrue     = typ{base: baseB, z: true, u: true, f: true}
	typeKey      = typ{base: baseK, o: true, n: true, d: true, u: true, s: true, e: true}
	typeKeyHash  = typ{base: baseK, n: true, d: true, u: true, s: true, e: true}
	typeTimelock = typ{base: baseB, z: true, f: true}
	typeHash     = typ{base: baseB, o: true, n: true, d: true, u: true}
	typeMulti    = typ{base: baseB, n: true, d: true, u: true, s: true, e: true}
	typeMultiA   = typ{base: baseB, d: true, u: true, s: true, e: true}
)

func typed(ok bool, wanted string) error {
	if ok {
		return nil
	}
	return fmt.Errorf("miniscript type error: expected %s", wanted)
}

func nonMalleable(ok bool) error {
	if ok {
		return nil
	}
	return errors.New("the miniscript is malleable")
}

// compatible checks locks that must hold together. A transaction has one lock
// time and an input one sequence, and each is a height or a time, not both.
func compatible(a, b locks) error {
	const heights = afterHeight | olderHeight
	if (a&heights)<<1&b == 0 && (b&heights)<<1&a == 0 { // each time bit is one above its height bit
		return nil
	}
	return errors.New("the miniscript mixes height and time locks")
}

// isCondition reports whether t has type Bdu, and so can steer a branch.
func (t typ) isCondition() bool { return t.base == baseB && t.d && t.u }

func wrap(letter byte, x typ, context Context) (typ, error) {
	t := x
	switch letter {
	case 'a':
		t.base, t.z, t.o, t.n = baseW, false, false, false
		return t, typed(x.base == baseB, "B")
	case 's':
		t.base, t.z, t.o, t.n = baseW, false, false, false
		return t, typed(x.base == baseB && x.o, "Bo")
	case 'c':
		t.base, t.z, t.u, t.s = baseB, false, true, true
		return t, typed(x.base == baseK, "K")
	case 'd':
		// Only in tapscript does consensus limit the argument of IF to 0 and 1.
		t = typ{base: baseB, o: true, n: true, d: true, u: context == Tapscript, s: x.s, e: true, locks: x.locks}
		return t, typed(x.base == baseV && x.z, "Vz")
	case 'v':
		t.base, t.d, t.u, t.f, t.e = baseV, false, false, true, false
		return t, typed(x.base == baseB, "B")
	case 'j':
		t.z, t.d, t.f, t.e = false, true, false, x.f
		return t, typed(x.base == baseB && x.n, "Bn")
	case 'n':
		t.u = true
		return t, typed(x.base == baseB, "B")
	case 't':
		return andV(x, typeTrue)
	case 'l':
		return orI(typeFalse, x)
	default: // 'u'
		return orI(x, typeFalse)
	}
}

// both holds what and_v and and_b share: x runs, then y, and both must hold.
func both(x, y typ) typ {
	return typ{
		z:     x.z && y.z,
		o:     x.z && y.o || x.o && y.z,
		n:     x.n || x.z && y.n,
		s:     x.s || y.s,
		locks: x.locks | y.locks,
	}
}

func andV(x, y typ) (typ, error) {
	t := both(x, y)
	t.base, t.u, t.f = y.base, y.u, x.s || y.f
	return t, cmp.Or(
		typed(x.base == baseV && y.base != baseW, "V, then B, K or V"),
		compatible(x.locks, y.locks))
}

func andB(x, y typ) (typ, error) {
	t := both(x, y)
	t.base, t.d, t.u = baseB, x.d && y.d, true
	t.f = x.f && y.f || x.s && x.f || y.s && y.f
	t.e = x.e && y.e && x.s && y.s
	return t, cmp.Or(
		typed(x.base == baseB && y.base == baseW, "B, then W"),
		compatible(x.locks, y.locks))
}

func andN(x, y typ) (typ, error) { return andOr(x, y, typeFalse) }

// either holds what the four or fragments share.
func either(b base, x, y typ) typ {
	return typ{base: b, s: x.s && y.s, locks: x.locks | y.locks}
}

func orB(x, y typ) (typ, error) {
	t := either(baseB, x, y)
	t.z, t.o = x.z && y.z, x.z && y.o || x.o && y.z
	t.d, t.u, t.e = true, true, true
	return t, cmp.Or(
		typed(x.base == baseB && x.d && y.base == baseW && y.d, "Bd, then Wd"),
		nonMalleable(x.e && y.e && (x.s || y.s)))
}

func orC(x, y typ) (typ, error) {
	t := either(baseV, x, y)
	t.z, t.o, t.f = x.z && y.z, x.o && y.z, true
	return t, cmp.Or(
		typed(x.isCondition() && y.base == baseV, "Bdu, then V"),
		nonMalleable(x.e && (x.s || y.s)))
}

func orD(x, y typ) (typ, error) {
	t := either(baseB, x, y)
	t.z, t.o = x.z && y.z, x.o && y.z
	t.d, t.u, t.f, t.e = y.d, y.u, y.f, y.e
	return t, cmp.Or(
		typed(x.isCondition() && y.base == baseB, "Bdu, then B"),
		nonMalleable(x.e && (x.s || y.s)))
}

func orI(x, y typ) (typ, error) {
	t := either(x.base, x, y)
	t.o, t.d, t.u = x.z && y.z, x.d || y.d, x.u && y.u
	t.f, t.e = x.f && y.f, x.e && y.f || x.f && y.e
	return t, cmp.Or(
		typed(x.base == y.base && x.base != baseW, "two of one type: B, K or V"),
		nonMalleable(x.s || y.s))
}

func andOr(x, y, z typ) (typ, error) {
	t := typ{
		base:  y.base,
		z:     x.z && y.z && z.z,
		o:     x.z && y.o && z.o || x.o && y.z && z.z,
		d:     z.d,
		u:     y.u && z.u,
		s:     z.s && (x.s || y.s),
		f:     z.f && (x.s || y.f),
		e:     z.e && (x.s || y.f),
		locks: x.locks | y.locks | z.locks,
	}
	return t, cmp.Or(
		typed(x.isCondition() && y.base == z.base && y.base != baseW, "Bdu, then two of one type: B, K or V"),
		compatible(x.locks, y.locks),
		nonMalleable(x.e && (x.s || y.s || z.s)))
}

func thresh(k int, items []typ) (typ, error) {
	t := typ{base: baseB, d: true, u: true}
	wanted := baseB
	var zeros, ones, unsigned int
	for _, x := range items {
		if err := cmp.Or(typed(x.base == wanted && x.d && x.u, "Bdu, then only Wdu"), nonMalleable(x.e)); err != nil {
			return typ{}, err
		}
		if err := compatible(t.locks, x.locks); k > 1 && err != nil {
			return typ{}, err
		}
		wanted = baseW
		t.locks |= x.locks
		if x.z {
			zeros++
		}
		if x.o {
			ones++
		}
		if !x.s {
			unsigned++
		}
	}
	t.z, t.o = zeros == len(items), zeros == len(items)-1 && ones == 1
	t.s, t.e = unsigned < k, unsigned == 0
	return t, nonMalleable(unsigned <= k)
}
