//go:build !(amd64 || arm64) || purego

package simd

func (Tier) loadFit(*Fit, *Ladder, *float32)                                 { panic(noAssembly) }
func (Tier) bestScalings(*Scalings, *Fit, *Ladder, *Trial, int)              { panic(noAssembly) }
func (Tier) chooseScalings(*[FitGroups]int32, *Fit, *Ladder, *Scalings, int) { panic(noAssembly) }
func (Tier) roundGroups(*uint8, *float32, *Ladder, *Scalings)                { panic(noAssembly) }
