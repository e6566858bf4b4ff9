"""The field: real programs, each sized to run for a few seconds on a CPU."""

import re

from inputs import write_hashes, write_image
from program import Program

PROGRAMS = [
    Program(
        "clpeak",
        "clpeak -p 0 -d 0 --kernel-latency",
        hot_kernel="global_bandwidth_v1_local_offset",
        amount=None,
        debian=("clpeak",),
        varying_text=re.compile(rb"[-+.\de]+ (us|MHz)"),
    ),
    Program(
        "hashcat",
        "hashcat -m 0 -a 3 -O -n 64 -u 64 -T 1 -d 1 --force --quiet --backend-ignore-cuda --hwmon-disable"
        " --potfile-disable --limit {amount} hashes ?l?l?l?l?l?l",
        hot_kernel="m00000_m04",
        amount=20_000,
        debian=("hashcat",),
        # Its session's lock is there.
        environment={"XDG_DATA_HOME": "{directory}"},
        write_input=write_hashes,
        # Not every hash was cracked.
        status=1,
    ),
    Program(
        "ffmpeg",
        "ffmpeg -nostdin -v error -init_hw_device opencl=cl:0.0 -filter_hw_device cl -f lavfi -i testsrc2=s=320x240"
        " -frames:v {amount} -vf format=yuv420p,hwupload,avgblur_opencl=3,unsharp_opencl,hwdownload,format=yuv420p"
        " -f md5 -",
        hot_kernel="unsharp_local",
        amount=40,
        debian=("ffmpeg",),
    ),
    Program(
        "darktable",
        # The settings turn on a CPU device, which darktable would discard, and skip its benchmarks.
        "darktable-cli in.ppm out.ppm --core --configdir {directory} --conf dt_cpubenchmark=2"
        " --conf 'cldevice_v4_{device}=0 0 0 16 16 128 0 0 1 1'"
        " --conf cldevice_v4_{device}_building=-I/usr/share/darktable/kernels",
        hot_kernel="colorin_unbound",
        amount=3000,
        debian=("darktable",),
        write_input=write_image,
        output_files="out.ppm",
    ),
    Program(
        "gegl",
        "gegl in.ppm -o out.ppm -- gegl:noise-reduction gegl:motion-blur-circular angle=20",
        hot_kernel="cl_motion_blur_circular",
        amount=200,
        debian=("gegl",),
        environment={"GEGL_USE_OPENCL": "{device_type}"},
        write_input=write_image,
        output_files="out.ppm",
    ),
    Program(
        "clblast",
        "{built} {amount}",
        hot_kernel="XgemmDirectTN",
        amount=200,
        debian=("gcc", "libclblast-dev", "ocl-icd-opencl-dev"),
        source="clblast_gemm.c",
        libraries=("clblast", "OpenCL"),
    ),
    Program(
        "viennacl",
        "{built} {amount}",
        hot_kernel="vec_mul",
        amount=8,
        debian=("g++", "libviennacl-dev", "ocl-icd-opencl-dev"),
        source="viennacl_cg.cpp",
        libraries=("OpenCL",),
    ),
    Program("saxpy", "{python} {drivers}/saxpy.py {amount}", hot_kernel="saxpy", amount=4000, modules=("pyopencl",)),
    Program(
        "pyopencl",
        "{python} {drivers}/pyopencl_arrays.py {amount}",
        hot_kernel="axpbyz",
        amount=200,
        modules=("pyopencl", "mako"),
    ),
    Program(
        "openmm",
        "{python} {drivers}/openmm_water.py {amount}",
        hot_kernel="computeNonbonded",
        amount=60,
        modules=("openmm", "numpy"),
    ),
    Program(
        "pyfai",
        "{python} {drivers}/pyfai_integrate.py {amount}",
        hot_kernel="csr_integrate4",
        amount=120,
        modules=("pyFAI", "pyopencl"),
    ),
    Program(
        "clesperanto-small",
        "{python} {drivers}/clesperanto_segment.py 128 1 {amount}",
        hot_kernel="gaussian_blur_separable",
        amount=80,
        modules=("pyclesperanto",),
    ),
    Program(
        "clesperanto-stack",
        "{python} {drivers}/clesperanto_segment.py 128 16 {amount}",
        hot_kernel="sobel",
        amount=12,
        modules=("pyclesperanto",),
    ),
    Program(
        "sasmodels-keep",
        "{python} {drivers}/sasmodels_scan.py keep {amount}",
        hot_kernel="cylinder_Iq",
        amount=40,
        modules=("sasmodels", "pyopencl"),
        environment={"SAS_OPENCL": "0:0"},
    ),
    Program(
        "sasmodels-easy",
        "{python} {drivers}/sasmodels_scan.py easy {amount}",
        hot_kernel="cylinder_Iq",
        amount=40,
        modules=("sasmodels", "pyopencl"),
        environment={"SAS_OPENCL": "0:0"},
    ),
    Program(
        "reikna",
        "{python} -m pytest -q -n2 -p no:cacheprovider -p no:warnings {drivers}/test_reikna.py",
        hot_kernel="kernel_matrixmul",
        amount=100,
        modules=("reikna", "pyopencl", "pytest", "xdist"),
        environment={"REPEATS": "{amount}"},
        varying_text=re.compile(rb" in [.\d]+s.*"),
    ),
]
