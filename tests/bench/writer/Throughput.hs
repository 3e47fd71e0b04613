{-# LANGUAGE BangPatterns, MagicHash, UnboxedTuples #-}

-- usage: throughput-ghc phases|messages|sized EVENTS PAYLOAD_SIZE +RTS -lu
--
-- The workloads of workloads.c through GHC's primitives, its fastest way to the eventlog.
module Main (main) where

import Data.Bits (shiftR)
import Data.Word (Word64)
import Foreign.Marshal.Alloc (mallocBytes)
import Foreign.Marshal.Utils (fillBytes)
import Foreign.Storable (pokeElemOff)
import GHC.Exts
import GHC.IO (IO (..))
import System.Environment (getArgs)

phase :: Addr# -> Addr# -> IO ()
phase begin end = IO $ \s -> (# traceEvent# end (traceEvent# begin s), () #)

message :: Ptr Word64 -> Int -> IO ()
message (Ptr bytes) (I# size) = IO $ \s -> (# traceBinaryEvent# bytes size s, () #)

times :: Int -> IO () -> IO ()
times 0 _ = pure ()
times n action = action >> times (n - 1) action

phases :: IO ()
phases = do
  phase "START accept"# "STOP accept"#
  phase "START read"# "STOP read"#
  phase "START parse"# "STOP parse"#
  phase "START route"# "STOP route"#
  phase "START query"# "STOP query"#
  phase "START render"# "STOP render"#
  phase "START write"# "STOP write"#
  phase "START close"# "STOP close"#

messages :: Ptr Word64 -> Word64 -> Word64 -> Word64 -> IO ()
messages payload count !serial !random
  | serial == count = pure ()
  | otherwise = do
      let next = random * 6364136223846793005 + 1442695040888963407
      pokeElemOff payload 0 serial
      pokeElemOff payload 1 (next `shiftR` 52)
      message payload 16
      messages payload count (serial + 1) next

main :: IO ()
main = do
  [workload, events, size] <- getArgs
  payload <- mallocBytes 4096
  fillBytes payload 120 4096
  let !bytes = min 4096 (read size)
  case workload of
    "phases" -> times (read events `div` 16) phases
    "messages" -> messages payload (read events) 0 0
    "sized" -> times (read events) (message payload bytes)
    _ -> fail ("no workload " ++ workload)
