package browsertest

import (
	"os"
	"path/filepath"
)

// cutNumbers lists the texts with a digit that end in an ellipsis, or reach past the edge of an element that clips them.
// It allows a pixel for rounding, and three above and below for the empty part of a line.
const cutNumbers = `(() => {
	const cut = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
	for (let text; text = texts.nextNode();) {
		range.selectNode(text);
		const box = range.getBoundingClientRect();
		if (!/\d/.test(text.data) || box.width == 0) continue;
		let whole = !/[\d.]…/.test(text.data);
		for (let e = text.parentElement; e; e = e.parentElement) {
			const edge = e.getBoundingClientRect();
			whole &&= getComputedStyle(e).overflow == 'visible' ||
				box.left > edge.left - 1 && box.right < edge.right + 1 && box.top > edge.top - 3 && box.bottom < edge.bottom + 3;
		}
		if (!whole) cut.push(text.data);
	}
	return cut.concat([...document.querySelectorAll('input, textarea')].filter(e => e.scrollWidth > e.clientWidth).map(e => e.value));
})()`

// brokenNumbers lists the numbers and flags that run on to a second line. One of over 26 characters fits no phone's line, and may.
const brokenNumbers = `(() => {
	const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
	for (let text; text = texts.nextNode();) {
		if (text.parentElement.closest('script, textarea')) continue;
		for (const {0: number, index} of text.data.matchAll(/--[a-z-]+|\d([\d,.]*\d)?(e[-+]\d+)?/g)) {
			range.setStart(text, index);
			range.setEnd(text, index + number.length);
			if (number.length <= 26 && new Set([...range.getClientRects()].filter(box => box.width).map(box => box.top)).size > 1) broken.push(number);
		}
	}
	return broken;
})()`

// untitledCells lists the cells whose column has no heading in sight, and which do not repeat its title.
const untitledCells = `[...document.querySelectorAll('tbody td:not([colspan])')].filter(cell => cell.textContent &&
	!cell.closest('table').rows[0].cells[cell.cellIndex].checkVisibility() && getComputedStyle(cell, '::before').content == 'none'
).map(cell => cell.textContent)`

// CheckLooks checks that the page follows dark mode, that it fits a phone with no sideways scrolling,
// and that no number is cut off, broken in two or left without a heading at a desktop's width, a tablet's or a phone's.
// If NARROW_SCREENSHOTS names a folder, it saves a picture of each look there.
func (tab Tab) CheckLooks(name string) {
	tab.t.Helper()
	const dark = `['backgroundColor', 'color'].map(p => getComputedStyle(document.body)[p].match(/\d+/)[0] < 128)`
	const unreadable = "[" + cutNumbers + ", " + brokenNumbers + ", " + untitledCells + "].flat()"
	tab.Expect(dark, "false,true")
	tab.save(name + "-light")
	tab.must(tab.page.prefer("dark"))
	tab.Expect(dark, "true,false")
	tab.save(name + "-dark")
	tab.must(tab.page.prefer("light"))

	tab.Expect(unreadable, "")
	for _, width := range []int64{920, 360} {
		tab.Resize(width)
		tab.Expect(`[...document.querySelectorAll('.chart > svg')].every(e => e.getAttribute('width') == e.parentNode.clientWidth)`, "true")
		tab.Expect(unreadable, "")
	}
	tab.Expect("document.documentElement.scrollWidth", "360")
	tab.save(name + "-phone")
}

func (tab Tab) save(name string) {
	tab.t.Helper()
	if folder := os.Getenv("NARROW_SCREENSHOTS"); folder != "" {
		picture, err := tab.page.screenshot()
		tab.must(err)
		tab.must(os.WriteFile(filepath.Join(folder, name+"-"+tab.browser+".png"), picture, 0o666))
	}
}
