package main

import (
	"log"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// prefetchDistance is how many bytes ahead a kernel asks for memory.
const prefetchDistance = 1536

// extraDistance is added to that for an input in main memory. A kernel would catch up with its requests otherwise.
const extraDistance = 8<<10 - prefetchDistance

// prefetch asks for the lines that lie ahead of the given bytes.
func prefetch(at Mem, size int) {
	for line := 0; line < size; line += 64 {
		PREFETCHT0(at.Offset(prefetchDistance + line))
	}
}

// farDistance is prefetchDistance for a kernel that reads main memory as fast as it can deliver.
const farDistance = 16 << 10

func prefetchFar(at Mem, size int) { prefetch(at.Offset(farDistance-prefetchDistance), size) }

// kernel starts a function. Its name gets the instruction set as a suffix.
func (v isa) kernel(name, signature, doc string) {
	TEXT(name+v.name, 0, signature)
	Pragma("noescape")
	aligned.slots = 0
	Doc(name + v.name + " " + doc)
}

func pointer(param string) Mem { return Mem{Base: Load(Param(param), GP64())} }

// address returns where a field of a struct lies, or for an array its first element.
func address(field gotypes.Component) Mem {
	basic, err := field.Resolve()
	if err != nil {
		basic, err = field.Index(0).Resolve()
	}
	if err != nil {
		log.Fatal(err)
	}
	return basic.Addr
}

// flagParam loads a bool argument.
func flagParam(name string) reg.Register { return Load(Param(name), GP8()) }

// when emits body aside, behind a test of a flag that is the same for a whole call.
func when(flag reg.Register, name string, body func()) {
	TESTB(flag, flag)
	aside(name, body)
}

// asides are the bodies that the next leave will emit.
var asides []func()

// aside runs body if the zero flag is clear. The body lies outside the loop,
// because a jump over it would take as long as several vector instructions.
func aside(name string, body func()) {
	detour(name, body, func() {})
}

// detour is aside for a body that takes the place of the usual one.
func detour(name string, body, usual func()) {
	start, end := scope+name, scope+name+"Done"
	JNZ(LabelRef(start))
	usual()
	Label(end)
	asides = append(asides, func() {
		Label(start)
		body()
		JMP(LabelRef(end))
	})
}

// scope starts the labels of the variant that is being emitted.
var scope string

// variants emits a whole body for each value of a byte, from first on. A body must not run off its end.
func variants(selector gotypes.Component, first int, names []string, body func(value int)) {
	outer, value := scope, Load(selector, GP8())
	for i, name := range names[1:] {
		CMPB(value, U8(first+1+i))
		JEQ(LabelRef(outer + name))
	}
	for i, name := range names {
		scope = outer + name + "_"
		if i > 0 {
			Label(outer + name)
		}
		body(first + i)
	}
	scope = outer
}

func leave() {
	VZEROUPPER()
	RET()
	for _, emit := range asides {
		emit()
	}
	asides = nil
}

// countDown repeats body while the argument n, less step each time, is above zero.
func countDown(step int, body func()) {
	n := Load(Param("n"), GP64())
	Label(scope + "loop")
	body()
	SUBQ(U32(step), n)
	JG(LabelRef(scope + "loop"))
}

// eachBlock emits the rest of a conversion kernel. A turn of its loop handles as
// many elements as a vector has bytes: convert reads them and returns the output,
// as whole or half vectors.
func (v isa) eachBlock(srcBits int, convert func(src Mem) []vec) {
	when(v.eachBlockUnfenced(srcBits, convert), "fence", SFENCE)
	leave()
}

// eachBlockUnfenced emits the loop of eachBlock, and returns the flag that says whether its stores were streamed.
func (v isa) eachBlockUnfenced(srcBits int, convert func(src Mem) []vec) reg.Register {
	dst, src, stream := pointer("dst"), pointer("src"), flagParam("stream")
	// A short input would only lose by the extra distance, and a long one has its output streamed.
	srcBytes, ifStreamed := v.bytes*srcBits/8, GP64()
	MOVBQZX(stream, ifStreamed)
	IMUL3Q(U32(extraDistance), ifStreamed, ifStreamed)
	ahead := src.Idx(ifStreamed, 1)
	countDown(v.bytes, func() {
		prefetch(ahead, srcBytes)
		output := convert(src)
		ADDQ(U32(srcBytes), src.Base)
		storeAndAdvance(dst, stream, output)
	})
	return stream
}

// storeAndAdvance writes vectors one after another, around the cache if stream is set, and moves dst past them.
func storeAndAdvance(dst Mem, stream reg.Register, output []vec) {
	size := len(output) * int(output[0].Size())
	store := func(move func(x, to Op)) {
		for i, x := range output {
			move(x, dst.Offset(i*int(x.Size())))
		}
	}
	TESTB(stream, stream)
	detour("stream", func() { store(VMOVNTDQ) }, func() {
		store(func(x, to Op) { VMOVUPS(x, to) })
		prefetch(dst, size)
	})
	ADDQ(U32(size), dst.Base)
}

// overlapped is countDown for a body in two stages, the first of which hands count vectors to the second.
// It starts each turn before it finishes the last, because one long chain of results would clog the CPU's scheduler.
func (v isa) overlapped(step, count int, start func() []vec, finish func([]vec)) {
	n, underWay, held := Load(Param("n"), GP64()), GP8(), make([]vec, count)
	for i := range held {
		held[i] = v.zero()
	}
	XORB(underWay, underWay)
	Label(scope + "start")
	next := start()
	TESTB(underWay, underWay)
	JZ(LabelRef(scope + "handOver"))
	Label(scope + "finish")
	finish(held)
	Label(scope + "handOver")
	for i := range held {
		VMOVAPS(next[i], held[i])
	}
	MOVB(U8(1), underWay)
	SUBQ(U32(step), n)
	JG(LabelRef(scope + "start"))
	JE(LabelRef(scope + "finish"))
}

// pipeline is overlapped with a third stage in the middle, which also runs on zeros before the first turn reaches it.
func (v isa) pipeline(step, started int, start func() []vec, continued int, middle func([]vec) []vec, finish func([]vec)) {
	zeros := func(count int) []vec { return abreast(count, func(int) vec { return v.zero() }) }
	handOver := func(from, to []vec) {
		for i := range to {
			VMOVAPS(from[i], to[i])
		}
	}
	n, full, early, late := Load(Param("n"), GP64()), GP64(), zeros(started), zeros(continued)
	LEAQ(Mem{Base: n, Disp: -2 * step}, full)
	Label(scope + "turn")
	CMPQ(n, full)
	JG(LabelRef(scope + "middle"))
	finish(late)
	Label(scope + "middle")
	handOver(middle(early), late)
	TESTQ(n, n)
	JLE(LabelRef(scope + "started"))
	handOver(start(), early)
	Label(scope + "started")
	SUBQ(U32(step), n)
	CMPQ(n, I32(-2*step))
	JG(LabelRef(scope + "turn"))
}
