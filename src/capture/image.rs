//! An image's format and shape.

use serde::{Deserialize, Serialize};

const IMAGE_2D: u32 = 0x10F1;
const IMAGE_3D: u32 = 0x10F2;
const IMAGE_2D_ARRAY: u32 = 0x10F3;
const IMAGE_1D: u32 = 0x10F4;
const IMAGE_1D_ARRAY: u32 = 0x10F5;
const IMAGE_1D_BUFFER: u32 = 0x10F6;

/// As `clGetImageInfo` answers. Sizes that the type does not have are ignored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// The `cl_mem_object_type`.
    pub object_type: u32,
    pub channel_order: u32,
    pub channel_type: u32,
    /// `CL_IMAGE_ELEMENT_SIZE`.
    pub pixel_bytes: u32,
    pub width: u64,
    pub height: u64,
    pub depth: u64,
    pub array_size: u64,
}

impl Image {
    /// The whole image as `clEnqueueReadImage`'s region. `None` if the type is not an image's.
    pub fn region(&self) -> Option<[u64; 3]> {
        let Self { width, height, depth, array_size, .. } = *self;
        Some(match self.object_type {
            IMAGE_1D | IMAGE_1D_BUFFER => [width, 1, 1],
            IMAGE_1D_ARRAY => [width, array_size, 1],
            IMAGE_2D => [width, height, 1],
            IMAGE_2D_ARRAY => [width, height, array_size],
            IMAGE_3D => [width, height, depth],
            _ => return None,
        })
    }

    /// Its pixels without padding. `None` for an unknown type, or on overflow.
    pub fn bytes(&self) -> Option<u64> {
        self.bytes_with_pitch(0)
    }

    /// Also `None` if a row does not fit the pitch. A pitch of 0 means no padding.
    pub fn bytes_with_pitch(&self, row_pitch: u64) -> Option<u64> {
        let [width, rows, slices] = self.region()?;
        let row = width.checked_mul(self.pixel_bytes.into())?;
        let pitch =
            if row_pitch == 0 { row } else { Some(row_pitch).filter(|&pitch| pitch >= row)? };
        pitch.checked_mul(rows)?.checked_mul(slices)
    }
}
