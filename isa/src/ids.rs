//! The indices that stand for names once a module is parsed.

macro_rules! id {
    ($name:ident into $array:literal) => {
        #[doc = concat!("An index into [`", $array, "`](crate::", $array, ").")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// Its position in the array.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

id!(FuncId into "Module::functions");
id!(VarId into "Module::variables");
id!(RegId into "Function::registers");
id!(LabelId into "Function::labels");
