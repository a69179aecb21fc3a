"""Labels, average precision, PSNR and SSIM."""
