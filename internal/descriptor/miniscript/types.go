package miniscript

import "fmt"

// base says how an expression uses the stack.
type base byte

const (
	baseB base = 'B' // leaves true or false
	baseV base = 'V' // leaves nothing, and aborts on failure
	baseK base = 'K' // leaves a key that is still to be checked
	baseW base = 'W' // a B that works beneath the top element
)

// typ is the type of an expression. The properties keep BIP 379's letters, so
// that the rules below can be compared with its tables. With an error, a rule's
// type means nothing.
type typ struct {
	base base

	z bool // consumes no stack element
	o bool // consumes exactly one
	n bool // its top input is never zero when it is satisfied
	d bool // can be made false without a secret
	u bool // leaves exactly 1 for true
}

var (
	typeFalse    = typ{base: baseB, z: true, d: true, u: true}
	typeTrue     = typ{base: baseB, z: true, u: true}
	typeKey      = typ{base: baseK, o: true, n: true, d: true, u: true}
	typeKeyHash  = typ{base: baseK, n: true, d: true, u: true}
	typeTimelock = typ{base: baseB, z: true}
	typeHash     = typ{base: baseB, o: true, n: true, d: true, u: true}
	typeMulti    = typ{base: baseB, n: true, d: true, u: true}
	typeMultiA   = typ{base: baseB, d: true, u: true}
)

func typed(ok bool, wanted string) error {
	if ok {
		return nil
	}
	return fmt.Errorf("miniscript type error: expected %s", wanted)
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
		t.base, t.z, t.u = baseB, false, true
		return t, typed(x.base == baseK, "K")
	case 'd':
		// Only in tapscript does consensus limit the argument of IF to 0 and 1.
		t = typ{base: baseB, o: true, n: true, d: true, u: context == Tapscript}
		return t, typed(x.base == baseV && x.z, "Vz")
	case 'v':
		t.base, t.d, t.u = baseV, false, false
		return t, typed(x.base == baseB, "B")
	case 'j':
		t.z, t.d = false, true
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
	return typ{z: x.z && y.z, o: x.z && y.o || x.o && y.z, n: x.n || x.z && y.n}
}

func andV(x, y typ) (typ, error) {
	t := both(x, y)
	t.base, t.u = y.base, y.u
	return t, typed(x.base == baseV && y.base != baseW, "V, then B, K or V")
}

func andB(x, y typ) (typ, error) {
	t := both(x, y)
	t.base, t.d, t.u = baseB, x.d && y.d, true
	return t, typed(x.base == baseB && y.base == baseW, "B, then W")
}

func andN(x, y typ) (typ, error) { return andOr(x, y, typeFalse) }

func orB(x, y typ) (typ, error) {
	t := typ{base: baseB, z: x.z && y.z, o: x.z && y.o || x.o && y.z, d: true, u: true}
	return t, typed(x.base == baseB && x.d && y.base == baseW && y.d, "Bd, then Wd")
}

func orC(x, y typ) (typ, error) {
	t := typ{base: baseV, z: x.z && y.z, o: x.o && y.z}
	return t, typed(x.isCondition() && y.base == baseV, "Bdu, then V")
}

func orD(x, y typ) (typ, error) {
	t := typ{base: baseB, z: x.z && y.z, o: x.o && y.z, d: y.d, u: y.u}
	return t, typed(x.isCondition() && y.base == baseB, "Bdu, then B")
}

func orI(x, y typ) (typ, error) {
	t := typ{base: x.base, o: x.z && y.z, d: x.d || y.d, u: x.u && y.u}
	return t, typed(x.base == y.base && x.base != baseW, "two of one type: B, K or V")
}

func andOr(x, y, z typ) (typ, error) {
	t := typ{
		base: y.base,
		z:    x.z && y.z && z.z,
		o:    x.z && y.o && z.o || x.o && y.z && z.z,
		d:    z.d,
		u:    y.u && z.u,
	}
	return t, typed(x.isCondition() && y.base == z.base && y.base != baseW, "Bdu, then two of one type: B, K or V")
}

func thresh(items []typ) (typ, error) {
	wanted := baseB
	var zeros, ones int
	for _, x := range items {
		if err := typed(x.base == wanted && x.d && x.u, "Bdu, then only Wdu"); err != nil {
			return typ{}, err
		}
		wanted = baseW
		if x.z {
			zeros++
		}
		if x.o {
			ones++
		}
	}
	return typ{base: baseB, z: zeros == len(items), o: zeros == len(items)-1 && ones == 1, d: true, u: true}, nil
}
