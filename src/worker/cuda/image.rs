//! An OpenCL image as a CUDA array, which a kernel reads as a texture and writes as a surface.

use std::ptr;

use anyhow::{Context as _, Result, bail, ensure};
use cl3::memory as cl;

use super::context::Context;
use super::functions::Handle;
use crate::capture::Image;
use crate::ptx::cuda::{Addressing, Sampler};

const CU_MEMORYTYPE_HOST: u32 = 1;
const CU_MEMORYTYPE_ARRAY: u32 = 3;
const CU_RESOURCE_TYPE_ARRAY: u32 = 0;
const CU_TRSF_READ_AS_INTEGER: u32 = 1;
const CU_TRSF_NORMALIZED_COORDINATES: u32 = 2;
const CUDA_ARRAY3D_LAYERED: u32 = 1;
const CUDA_ARRAY3D_SURFACE_LDST: u32 = 2;

/// `CUDA_ARRAY3D_DESCRIPTOR`. A size that the array does not have is 0.
#[repr(C)]
struct ArrayDescriptor {
    size: [u64; 3],
    format: u32,
    channels: u32,
    flags: u32,
}

/// `CUDA_RESOURCE_DESC`, for an array.
#[repr(C)]
struct ResourceDescriptor {
    kind: u32,
    array: Handle,
    unused: [u32; 31],
}

/// `CUDA_TEXTURE_DESC`.
#[repr(C)]
struct TextureDescriptor {
    address_modes: [u32; 3],
    filter_mode: u32,
    flags: u32,
    unused: [u32; 21],
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
struct ArrayCopy {
    from: CopyEnd,
    to: CopyEnd,
    size: [u64; 3],
}

#[repr(C)]
#[derive(Default)]
struct CopyEnd {
    origin_and_level: [usize; 4],
    memory_type: u32,
    host: *const u8,
    device: u64,
    array: Handle,
    reserved: usize,
    pitch: u64,
    height: u64,
}

pub struct Array<'a> {
    context: &'a Context,
    raw: Handle,
    /// The bytes of a row, the rows, and the slices or layers.
    size: [u64; 3],
    holds_integers: bool,
}

impl<'a> Array<'a> {
    pub fn new(context: &'a Context, image: &Image) -> Result<Self> {
        let Image { width, height, depth, array_size, .. } = *image;
        let (size, layered) = match image.object_type {
            cl::CL_MEM_OBJECT_IMAGE1D => ([width, 0, 0], 0),
            cl::CL_MEM_OBJECT_IMAGE2D => ([width, height, 0], 0),
            cl::CL_MEM_OBJECT_IMAGE3D => ([width, height, depth], 0),
            cl::CL_MEM_OBJECT_IMAGE1D_ARRAY => ([width, 0, array_size], CUDA_ARRAY3D_LAYERED),
            cl::CL_MEM_OBJECT_IMAGE2D_ARRAY => ([width, height, array_size], CUDA_ARRAY3D_LAYERED),
            _ => bail!("an image lies in a buffer"),
        };
        let (format, channels) = format(image).context("CUDA lacks an image's format")?;
        let flags = layered | CUDA_ARRAY3D_SURFACE_LDST;
        let (descriptor, mut raw) =
            (ArrayDescriptor { size, format, channels, flags }, ptr::null_mut());
        // SAFETY: the descriptor has the header's layout, and the call writes one handle.
        unsafe { context.driver.cuArray3DCreate_v2(&raw mut raw, (&raw const descriptor).cast()) }?;
        let size = [width * u64::from(image.pixel_bytes), size[1].max(1), size[2].max(1)];
        let holds_integers =
            (cl::CL_SIGNED_INT8..=cl::CL_UNSIGNED_INT32).contains(&image.channel_type);
        Ok(Self { context, raw, size, holds_integers })
    }

    pub fn write(&self, pixels: &[u8]) -> Result<()> {
        self.copy(self.host_end(pixels.as_ptr(), pixels.len())?, self.array_end())
    }

    pub fn read(&self, pixels: &mut [u8]) -> Result<()> {
        self.copy(self.array_end(), self.host_end(pixels.as_mut_ptr(), pixels.len())?)
    }

    /// The handle through which a kernel reads the array with this sampler.
    pub fn texture(&self, sampler: Sampler) -> Result<u64> {
        let address_mode = match sampler.addressing {
            Addressing::Wrap => 0,
            Addressing::ClampToEdge => 1,
            Addressing::Mirror => 2,
            Addressing::ClampToBorder => 3,
        };
        let descriptor = TextureDescriptor {
            address_modes: [address_mode; 3],
            filter_mode: sampler.is_linear.into(),
            flags: (u32::from(self.holds_integers) * CU_TRSF_READ_AS_INTEGER)
                | (u32::from(sampler.is_normalized) * CU_TRSF_NORMALIZED_COORDINATES),
            unused: [0; _],
        };
        let (resource, mut handle) = (self.resource(), 0);
        let (resource, descriptor) = ((&raw const resource).cast(), (&raw const descriptor).cast());
        let driver = &self.context.driver;
        // SAFETY: the descriptors have the header's layouts, and the call writes one handle.
        unsafe { driver.cuTexObjectCreate(&raw mut handle, resource, descriptor, ptr::null()) }?;
        Ok(handle)
    }

    /// The handle through which a kernel writes the array.
    pub fn surface(&self) -> Result<u64> {
        let (driver, resource, mut handle) = (&self.context.driver, self.resource(), 0);
        // SAFETY: the descriptor has the header's layout, and the call writes one handle.
        unsafe { driver.cuSurfObjectCreate(&raw mut handle, (&raw const resource).cast()) }?;
        Ok(handle)
    }

    fn resource(&self) -> ResourceDescriptor {
        ResourceDescriptor { kind: CU_RESOURCE_TYPE_ARRAY, array: self.raw, unused: [0; _] }
    }

    fn array_end(&self) -> CopyEnd {
        CopyEnd { memory_type: CU_MEMORYTYPE_ARRAY, array: self.raw, ..CopyEnd::default() }
    }

    fn host_end(&self, host: *const u8, bytes: usize) -> Result<CopyEnd> {
        let [pitch, height, slices] = self.size;
        ensure!(bytes as u64 == pitch * height * slices, "an image's pixels do not fit its size");
        Ok(CopyEnd { memory_type: CU_MEMORYTYPE_HOST, host, pitch, height, ..CopyEnd::default() })
    }

    fn copy(&self, from: CopyEnd, to: CopyEnd) -> Result<()> {
        let copy = ArrayCopy { from, to, size: self.size };
        // SAFETY: the layout is the header's, and `host_end` checked the length of the host's memory.
        Ok(unsafe { self.context.driver.cuMemcpy3D_v2((&raw const copy).cast()) }?)
    }
}

/// The `CUarray_format`, and the number of channels.
fn format(image: &Image) -> Option<(u32, u32)> {
    let channels: u32 = match image.channel_order {
        cl::CL_R => 1,
        cl::CL_RG => 2,
        cl::CL_RGBA => 4,
        _ => return None,
    };
    // A normalised format has a number for each of 1, 2 and 4 channels.
    let normalized = |first: u32| first + channels.ilog2();
    let format = match image.channel_type {
        cl::CL_UNSIGNED_INT8 => 0x01,
        cl::CL_UNSIGNED_INT16 => 0x02,
        cl::CL_UNSIGNED_INT32 => 0x03,
        cl::CL_SIGNED_INT8 => 0x08,
        cl::CL_SIGNED_INT16 => 0x09,
        cl::CL_SIGNED_INT32 => 0x0a,
        cl::CL_HALF_FLOAT => 0x10,
        cl::CL_FLOAT => 0x20,
        cl::CL_UNORM_INT8 => normalized(0xc0),
        cl::CL_UNORM_INT16 => normalized(0xc3),
        cl::CL_SNORM_INT8 => normalized(0xc6),
        cl::CL_SNORM_INT16 => normalized(0xc9),
        _ => return None,
    };
    Some((format, channels))
}

const _: () = assert!(size_of::<ArrayDescriptor>() == 40 && size_of::<ArrayCopy>() == 200);
const _: () = assert!(size_of::<ResourceDescriptor>() == 144);
const _: () = assert!(size_of::<TextureDescriptor>() == 104);
