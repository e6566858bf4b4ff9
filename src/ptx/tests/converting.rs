//! The conversion for CUDA, on recorded PTX. Only a GPU shows that the result computes the same.

use std::collections::BTreeSet;

use anyhow::Result;
use cl3::memory;

use super::assembling::machine_code;
use super::{RECORDED, module_with};
use crate::capture::{Allocation, AllocationKind, Argument, ArgumentValue, Image, Launch};
use crate::ptx::cuda::{self, Addressing, CudaKernel, Handle, LineTable, Passed, Sampler};
use crate::ptx::{Module, parse};

const BUFFER: usize = 0;
const IMAGE: usize = 1;

/// With an argument that suits each parameter.
fn launch_of(module: &Module, kernel: &str) -> Launch {
    let value = |declaration: &String| match declaration {
        text if text.contains(".shared") => ArgumentValue::Local { bytes: 260 },
        text if text.contains(".ptr") => {
            ArgumentValue::Memory { allocation: BUFFER, offset: 0, bytes: 512 }
        }
        text if text.contains(".samplerref") => ArgumentValue::Sampler {
            normalized_coordinates: true,
            addressing_mode: memory::CL_ADDRESS_MIRRORED_REPEAT,
            filter_mode: memory::CL_FILTER_LINEAR,
        },
        text if text.contains("ref ") => {
            ArgumentValue::Memory { allocation: IMAGE, offset: 0, bytes: 512 }
        }
        _ => ArgumentValue::Bytes(Vec::new()),
    };
    let image = Image { width: 77, channel_order: memory::CL_RGBA, ..Image::default() };
    let allocation = |kind| Allocation { kind, bytes: 512, flags: 0, has_after: true };
    let values = module.definition(kernel).unwrap().parameters.iter().map(value);
    Launch {
        kernel: kernel.to_owned(),
        arguments: values.map(|value| Argument { name: None, type_name: None, value }).collect(),
        allocations: [AllocationKind::Buffer, AllocationKind::Image(image)].map(allocation).into(),
        ..Launch::default()
    }
}

fn convert(mut module: Module, kernel: &str) -> Result<CudaKernel> {
    module.keep_only(kernel);
    let launch = launch_of(&module, kernel);
    cuda::convert(module, &launch, [0, 0, 0, 5, 6, 7, 8, 3, 4, 3])
}

fn modules(target: &str) -> impl Iterator<Item = Module> {
    let retarget = move |ptx: &str| {
        parse(&ptx.replace(".target sm_90", &format!(".target {target}"))).unwrap()
    };
    RECORDED.into_iter().map(retarget)
}

fn recorded(kernel: &str, target: &str) -> Result<CudaKernel> {
    convert(modules(target).find(|module| module.definition(kernel).is_some()).unwrap(), kernel)
}

fn instructions(kernel: &CudaKernel, start: &str) -> Vec<String> {
    let all = kernel.module.functions().flat_map(|function| function.instructions());
    all.map(ToString::to_string).filter(|text| text.starts_with(start)).collect()
}

#[test]
fn ptxas_takes_every_kernel_that_was_converted_for_cuda() {
    for target in ["sm_75", "sm_90"] {
        for module in modules(target) {
            let kernels =
                module.functions().filter(|kernel| kernel.is_kernel() && kernel.name != "prints");
            for name in kernels.map(|kernel| &kernel.name) {
                let mut converted = convert(module.clone(), name).unwrap();
                cuda::number_places(&mut converted.module);
                let ptx = converted.module.to_string();
                for opencl_only in ["%envreg", ".ptr .shared", ".ptr .const", "ref ", "independent"]
                {
                    assert!(!ptx.contains(opencl_only), "{opencl_only} in {ptx}");
                }
                assert_eq!(
                    converted.passed.len(),
                    converted.module.definition(name).unwrap().parameters.len()
                );
                assert!(LineTable::has_kernel(&machine_code(&ptx, target), name));
            }
        }
    }
}

/// The source lines of each instruction of a function, the innermost first.
fn assembled_lines(kernel: &str, function: impl Fn(&str) -> bool) -> BTreeSet<Vec<u32>> {
    use object::{Object, ObjectSymbol};
    let mut converted = recorded(kernel, "sm_90").unwrap();
    let places = cuda::number_places(&mut converted.module);
    let cubin = machine_code(&converted.module.to_string(), "sm_90");
    let (table, file) = (LineTable::read(&cubin).unwrap(), object::File::parse(&*cubin).unwrap());
    let symbol = file.symbols().find(|symbol| function(symbol.name().unwrap())).unwrap();
    let place = |offset| &places[table.line(symbol.name().unwrap(), offset) as usize];
    let chain = |offset| [&place(offset).line].into_iter().chain(&place(offset).inlined_at);
    (0..symbol.size()).map(|offset| chain(offset).map(|line| line.line).collect()).collect()
}

#[test]
fn ptxas_takes_numbered_places_and_its_table_leads_back_to_lines_and_callers() {
    let inlined = assembled_lines("inlined", |name| name == "inlined");
    assert!(inlined.is_superset(&[vec![20, 26], vec![20, 27], vec![28]].into()), "{inlined:?}");
    let called = assembled_lines("called", |name| name.ends_with("$gather"));
    assert!(called.contains(&vec![32]) && !called.contains(&vec![37]), "{called:?}");
    let routine = assembled_lines("mathematics", |name| name.starts_with("$__internal_"));
    assert_eq!(routine, [vec![0]].into());
}

#[test]
fn the_launchs_registers_become_constants() {
    let kernel = convert(module_with("sm_90", "mov.b32 %r1, %envreg4;"), "tested").unwrap();
    assert_eq!(instructions(&kernel, ""), ["ld.const.u32 %r1, [cltop_launch+16]"]);
    assert!(
        kernel.module.to_string().contains("cltop_launch[10] = {0, 0, 0, 5, 6, 7, 8, 3, 4, 3};")
    );
}

#[test]
fn local_arguments_follow_each_other_at_their_alignments() {
    let ptx = ".version 8.0\n.target sm_90\n.entry tested(.param .u64 .ptr .shared .align 1 first,
        .param .u32 size, .param .u64 .ptr .shared .align 64 second)
        { ld.param.u64 %rd1, [first]; ld.param.u64 %rd2, [second]; }";
    let kernel = convert(parse(ptx).unwrap(), "tested").unwrap();
    assert_eq!(
        instructions(&kernel, ""),
        ["mov.u64 %rd1, cltop_local+0", "mov.u64 %rd2, cltop_local+320"]
    );
    assert_eq!((kernel.shared_bytes, &kernel.passed[..]), (580, &[Passed::Argument(1)][..]));
}

#[test]
fn a_constant_argument_is_read_in_the_way_that_the_card_reads_it_in_opencl() {
    let banked = recorded("parameters", "sm_86").unwrap();
    assert_eq!(banked.passed, [0, 3].map(Passed::Argument));
    assert_eq!(banked.constants, [("cltop_constant_1".to_owned(), 1)]);
    assert_eq!(instructions(&banked, "ld.const.f32").len(), 1);

    let global = recorded("parameters", "sm_90").unwrap();
    assert_eq!(global.passed, [0, 1, 3].map(Passed::Argument));
    assert!(global.constants.is_empty() && instructions(&global, "ld.const.f32").is_empty());
    assert_eq!(instructions(&global, "ld.global.nc.f32").len(), 1);
}

#[test]
fn an_image_gets_a_handle_for_each_use_and_its_queries_are_answered() {
    let handle = |sampler| Passed::Image(Handle { allocation: IMAGE, sampler });
    let blur = recorded("blur", "sm_90").unwrap();
    let nearest =
        Sampler { addressing: Addressing::ClampToEdge, is_linear: false, is_normalized: false };
    assert_eq!(blur.passed, [Passed::Argument(2), handle(Some(nearest)), handle(None)]);

    let copies = recorded("copies", "sm_90").unwrap();
    let given = Sampler { addressing: Addressing::Mirror, is_linear: true, is_normalized: true };
    assert_eq!(copies.passed, [Passed::Argument(0), handle(Some(given))]);
    assert!(instructions(&copies, "mov.b32").iter().any(|text| text.ends_with(", 77")));
}

#[test]
fn integer_coordinates_are_clamped_to_the_edge_as_opencl_does() {
    let blur = recorded("blur", "sm_90").unwrap();
    let reads = instructions(&blur, "tex");
    assert!(reads.iter().all(|read| read.ends_with("{%cltop_axis0, %cltop_axis1}]")), "{reads:?}");
    assert!(instructions(&blur, "min.s32 %cltop_axis0")[0].ends_with(", 76"));
    assert_eq!(instructions(&blur, "max.s32 %cltop_axis").len(), 2 * reads.len());
}

#[test]
fn what_cuda_lacks_is_refused_with_its_cause() {
    let refusal = |body| convert(module_with("sm_90", body), "tested").err().unwrap().to_string();
    assert_eq!(
        refusal("mov.b32 %r1, %envreg10;"),
        "`mov.b32 %r1, %envreg10` has no counterpart in CUDA"
    );
    assert!(refusal("add.s32 %r1, %r2, %envreg3;").contains("no counterpart"));
    assert!(refusal("txq.width.b32 %r1, [%rd1];").contains("chosen as the kernel runs"));
    let printing = recorded("prints", "sm_90").err().unwrap();
    assert_eq!(printing.to_string(), "it calls vprintf, which only OpenCL's driver has");
}

#[test]
fn another_profiler_is_told_where_the_source_is() {
    let mut module = module_with("sm_90", "");
    cuda::name_source(&mut module, "/a \"b\"/k.cl");
    assert!(module.to_string().ends_with(".file 1 \"/a \\\"b\\\"/k.cl\"\n"));
}
