// A crate with the name, modules and tuple structs of half.
#![allow(dead_code, non_camel_case_types, unused_variables)]

mod binary16 {
    pub struct f16(pub u16);
}

mod bfloat {
    pub struct bf16(pub u16);
}

#[no_mangle]
fn stop() {}

fn main() {
    let one = binary16::f16(0x3e00);
    let array = [0x3fc0, 0xff80, 0x0001].map(bfloat::bf16);
    stop();
}
