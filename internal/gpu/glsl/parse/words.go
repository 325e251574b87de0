package parse

import (
	"maps"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

var (
	keywords = wordsOf(`break continue do for while switch case default if else discard return struct layout true false precision`, "")

	// qualifiers gives the extension, if any, without which a qualifier is an ordinary name.
	qualifiers = merge(
		wordsOf(`const in out inout uniform buffer shared coherent volatile restrict readonly writeonly precise highp mediump lowp
			invariant flat smooth noperspective centroid patch sample attribute varying`, ""),
		wordsOf(`devicecoherent queuefamilycoherent workgroupcoherent subgroupcoherent nonprivate`, builtin.MemoryScopes),
		wordsOf(`nonuniformEXT`, builtin.NonUniform),
	)

	// templates does the same for the names of types that take parameters. The checker refuses those of vendors.
	templates = merge(
		wordsOf(`vector`, builtin.LongVector),
		wordsOf(`coopmat fcoopmatNV icoopmatNV ucoopmatNV coopvecNV tensorLayoutNV tensorViewNV tensorARM`, ""),
	)

	// refused says why a word cannot be used at all.
	refused = merge(
		wordsOf(`common partition active asm class union enum typedef template this resource goto inline noinline public static
			extern external interface long short half fixed unsigned superp input output filter sizeof cast namespace using`,
			"is a reserved word"),
		wordsOf(`subroutine`, "is not allowed in GLSL for Vulkan"),
		wordsOf(`spirv_instruction spirv_execution_mode spirv_execution_mode_id spirv_decorate spirv_decorate_id spirv_type
			spirv_decorate_string spirv_storage_class spirv_by_reference spirv_literal`, "(GL_EXT_spirv_intrinsics) is not supported"),
	)
)

func wordsOf(list, value string) map[string]string {
	m := map[string]string{}
	for word := range strings.FieldsSeq(list) {
		m[word] = value
	}
	return m
}

func merge(first map[string]string, others ...map[string]string) map[string]string {
	for _, m := range others {
		maps.Copy(first, m)
	}
	return first
}

func isName(t *token.Token) bool {
	_, isKeyword := keywords[t.Text]
	extension, isQualifier := qualifiers[t.Text]
	return t.Kind == token.Ident && !isKeyword && refused[t.Text] == "" && (!isQualifier || extension != "")
}

// among reports whether the next token is in a table of words, and its extension is on.
func (p *parser) among(words map[string]string) bool {
	extension, ok := words[p.peek(0).Text]
	return ok && (extension == "" || p.unit.Enabled(p.pos(), extension))
}

func (p *parser) atTemplate() bool { return p.peek(1).Text == "<" && p.among(templates) }

// atQualifier is false for nonuniformEXT(x), which is a call.
func (p *parser) atQualifier() bool {
	return p.is("layout") || p.among(qualifiers) && p.peek(1).Text != "("
}
